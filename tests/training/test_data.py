import math

import numpy as np
import pytest

from tidegate import TidegateError
from tidegate_training.data.repeats import Repeats
from tidegate_training.data.sources import Examples, load_source
from tidegate_training.data.splits import TEST, assign, divide, join, resample, text_key
from tidegate_training.data.targets import fill_from_teacher, fill_implied
from tidegate_training.recipe import Recipe


def recipe_of(source=None, **keys):
    keys = {"name": "a", "labels": ["common", "rare"]} | keys
    return Recipe.model_validate(keys | {"data": [{"file": "a.csv"} | (source or {})]})


def loaded(folder, content, recipe):
    (folder / "a.csv").write_text(content)
    return load_source(recipe.data[0], recipe, folder, folder)


def skewed(recipe):
    """2,000 texts, of which the first 500 stand twice, in another letter case."""
    numbers = np.arange(2500) % 2000
    texts = [f"{'text' if row < 2000 else 'TEXT '} {n}" for row, n in enumerate(numbers)]
    targets = np.column_stack([numbers % 2 == 0, numbers % 50 == 1]).astype(np.float32)
    return [Examples(recipe.data[0], texts, targets, np.full(2500, ""))]


def keys(part):
    return set(map(text_key, join(part)[0]))


@pytest.mark.parametrize("seed", range(3))
def test_a_split_is_stratified_and_keeps_repeats_together(seed):
    recipe = recipe_of(seed=seed, split={"validation": 0.15, "test": 0.25})
    parts = divide(sources := skewed(recipe), assign(sources, recipe))
    assert not keys(parts.train) & keys(parts.test + parts.validation)
    for part, share in ((parts.validation, 0.15), (parts.test, 0.25)):
        assert len(keys(part)) == pytest.approx(2000 * share, abs=3)
        rare = {key for key in keys(part) if int(key.split()[1]) % 50 == 1}
        assert len(rare) == pytest.approx(40 * share, abs=1)


def test_each_row_is_tested_in_exactly_one_fold():
    recipe = recipe_of(split={"folds": 5})
    tested = [assign(skewed(recipe), recipe, fold)[0] == TEST for fold in range(5)]
    assert (np.sum(tested, axis=0) == 1).all()


def test_repeats_conflicts_and_leaks_are_counted():
    recipe = recipe_of(split={"by": "row"})
    sources = skewed(recipe)
    sources[0].targets[:3] = 1 - sources[0].targets[:3]
    found = Repeats.count(sources, assign(sources, recipe))
    assert (found.rows, found.repeats, found.conflicts) == (2500, 500, 3) and found.leaked > 50
    assert Repeats.count(sources, assign(sources, recipe_of(split={}))).leaked == 0


@pytest.mark.parametrize(("sampling", "each"), [("over", 1250), ("under", 50)])
def test_sampling_evens_out_the_classes(sampling, each):
    recipe = recipe_of(sampling=sampling)
    targets = join(resample(skewed(recipe), recipe))[1]
    assert [*targets.sum(0), (targets.sum(1) == 0).sum()] == pytest.approx([each] * 3, rel=0.3)


def test_a_files_own_test_rows_are_used_only_on_request(tmp_path):
    content = "text,part\na,Train\nb,dev\nc,TEST\nd,other\n"
    for split, tested in ((None, []), ({}, ["c"])):
        recipe = recipe_of({"split": "part"}, split=split)
        parts = divide(sources := [loaded(tmp_path, content, recipe)], assign(sources, recipe))
        assert [join(part)[0] for part in vars(parts).values()] == [["a"], ["b"], tested]


def test_classes_are_read_in_any_letter_case_and_a_stranger_is_named(tmp_path):
    content = "text;Kind\na;RARE\nb;not abuse\nc;\n"
    recipe = recipe_of({"classes": "kind"}, task="multiclass", harmless="not_abuse")
    expected = [[0, 1], [0, 0], [math.nan] * 2]
    np.testing.assert_equal(loaded(tmp_path, content, recipe).targets, expected)
    with pytest.raises(TidegateError, match="line 5: the class is none of common, rare, not_abuse"):
        loaded(tmp_path, content + "d;odd\n", recipe)
    binary = recipe_of({"classes": "kind"}, task="binary", labels=["any"], harmless="not_abuse")
    np.testing.assert_equal(loaded(tmp_path, content, binary).targets, [[1], [0], [math.nan]])


def test_a_label_is_implied_by_a_positive_part_but_not_by_a_negative_one(tmp_path):
    labels = ["toxic", "hate", "insult"]
    recipe = recipe_of({"labels": {"hate": "hate"}}, labels=labels, implied={"toxic": labels[1:]})
    examples = loaded(tmp_path, "text,hate\none,1\ntwo,0\n", recipe)
    fill_implied(examples, recipe)
    np.testing.assert_equal(examples.targets, [[1, 1, math.nan], [math.nan, 0, math.nan]])


def test_a_teacher_fills_only_what_people_left_unknown(tmp_path, tiny_settings):
    source = {"labels": {"spam": "spam"}, "teacher": ["insult", "spam"], "trust": 0.5}
    teacher = {"name": tiny_settings["model"]}
    recipe = recipe_of(source, labels=["insult", "spam"], teacher=teacher)
    examples = loaded(tmp_path, "text,spam\nyou clown,0\nthe coupon,0\n", recipe)
    fill_from_teacher(examples, recipe, tmp_path / "teacher.npz")
    np.testing.assert_allclose(examples.targets, [[0.5, 0], [0, 0]], atol=0.05)
