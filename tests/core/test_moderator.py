import itertools
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from tests import tiny
from tidegate import Comment, Moderator, TidegateError, Verdict
from tidegate.model.engines.local import LocalEngine
from tidegate.text.reader import HYBRID_TOKENS


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_result_is_a_list_whatever_the_inputs_length(tiny_moderator, count):
    verdicts = tiny_moderator.moderate(["nice tea"] * count)
    assert isinstance(verdicts, list)
    assert [verdict.id for verdict in verdicts] == ["0", "1"][:count]


def test_verdicts_keep_the_order_of_many_comments_of_mixed_length(tiny_moderator):
    texts = list(tiny.comments(3000, seed=5))
    actions = [verdict.action for verdict in tiny_moderator.moderate(iter(texts))]
    assert actions == list(map(tiny.expected_action, texts))


def test_an_endless_iterable_is_read_lazily(tiny_moderator):
    counter = itertools.count()
    verdicts = tiny_moderator.iterate(f"tea {number}" for number in counter)
    assert len(list(itertools.islice(verdicts, 10))) == 10
    assert next(counter) < 5000


def test_a_pandas_column_works_and_its_missing_cells_are_unscored(tiny_moderator):
    frame = pd.DataFrame({"text": ["a coupon", None, "tea"]})
    actions = [verdict.action for verdict in tiny_moderator.moderate(frame["text"])]
    assert actions == ["flag", "unscored", "allow"]


@pytest.mark.parametrize("wrong", ["one text", pd.DataFrame({"text": ["tea"]})])
def test_a_bare_string_or_a_whole_frame_is_refused(tiny_moderator, wrong):
    with pytest.raises(TypeError, match="list or a column"):
        tiny_moderator.moderate(wrong)


@pytest.mark.parametrize("before", [0, 17, 21, 22, 23, 300])
def test_the_worst_window_wins(tiny_moderator, before):
    [verdict] = tiny_moderator.moderate(["the tea " * before + "coupon " + "the tea " * 40])
    assert (verdict.action, verdict.labels, verdict.tier) == ("flag", ["spam"], "hybrid")


def test_partly_read_text_goes_to_review_or_is_flagged(tiny_moderator):
    calm = "the tea " * 130_000
    late, early = tiny_moderator.moderate([calm + "coupon", "coupon " + calm])
    assert (late.action, late.reasons) == ("review", ["partly_read"])
    assert (early.action, early.reasons) == ("flag", ["partly_read"])


@pytest.mark.parametrize("padding", [" ", "\n", "\u3164", "<br> ", "The tea was nice. "])
def test_padding_hides_nothing(tiny_moderator, padding):
    [verdict] = tiny_moderator.moderate([padding * (100_000 // len(padding)) + "a coupon"])
    assert (verdict.action, verdict.reasons) == ("flag", [])


def test_the_hybrid_reads_only_so_much_of_one_comment(tiny_moderator):
    sentences = [f"{text} clown. " for text in tiny.comments(600, share=0)]
    engine = Counting(tiny_moderator.model.path / "model.pt")
    with Moderator(tiny_moderator.model.path, engine=engine) as moderator:
        [verdict] = moderator.moderate(["".join(sentences)])
    assert verdict.reasons == ["partly_read"] and "insult" in verdict.labels
    assert HYBRID_TOKENS <= engine.tokens < 1.3 * HYBRID_TOKENS


class Counting(LocalEngine):
    tokens = 0

    def submit(self, batch):
        future = super().submit(batch)
        self.tokens += batch.attention_mask[future.result().tiers == 1].sum()
        return future


def test_a_long_calm_comment_is_read_to_its_end(tiny_moderator):
    calm = ". ".join(tiny.comments(500, share=0))
    [verdict] = tiny_moderator.moderate([calm + ". a coupon"])
    assert (verdict.action, verdict.reasons) == ("flag", [])


def test_an_assessment_says_where_the_worst_part_is(tiny_moderator):
    text = (
        "The <b>tea</b> was nice. " * 1500 + "We stab the bread, you. " + "The tea was nice. " * 9
    )
    [found] = tiny_moderator.assess([text])
    assert "We stab the bread" in text[slice(*found.span)]
    assert found.span[1] - found.span[0] < 60 and found.scores["threat"] > 0.5


def test_a_verdict_from_a_later_release_can_be_read(tiny_moderator):
    [verdict] = tiny_moderator.moderate(["tea"])
    assert Verdict(**verdict.to_dict(), invented_later=1) == verdict


def test_identity_is_the_id_and_the_text(tiny_moderator):
    pairs = [("a", "tea"), ("a", "tea"), ("a", "bread"), ("b", "tea")]
    ids = [v.verdict_id for v in tiny_moderator.moderate(Comment(*pair) for pair in pairs)]
    assert ids[0] == ids[1] and len(set(ids)) == 3


def test_scoring_on_triton_imports_no_torch(tiny_settings, triton):
    program = (
        "import sys; from tidegate import Moderator; import tidegate.stream.service;"
        f"Moderator({tiny_settings['model']!r}, triton={triton.address!r}).moderate(['tea']);"
        "print('torch' in sys.modules, 'transformers' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False False\n"


@pytest.fixture
def model_copy(tiny_settings, tmp_path):
    return shutil.copytree(tiny_settings["model"], tmp_path / "tiny")


def test_a_changed_tokenizer_is_refused(model_copy):
    (model_copy / "1/tokenizer.json").write_text("{}")
    with pytest.raises(TidegateError, match=r"tokenizer\.json is missing or is not"):
        Moderator(model_copy)


def test_a_newer_format_is_refused(model_copy):
    manifest = model_copy / "1/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    with pytest.raises(TidegateError, match="newer Tidegate"):
        Moderator(model_copy)


def test_the_newest_version_is_the_default_and_an_older_one_can_be_named(model_copy):
    for version in ("2", "10"):
        shutil.copytree(model_copy / "1", model_copy / version)
    assert Moderator(model_copy).model.path.name == "10"
    assert Moderator(model_copy / "2").model.path.name == "2"
