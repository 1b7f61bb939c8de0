import json
import math
import zipfile

import numpy as np
import pytest
import torch

from tests import tiny
from tidegate import Moderator, TidegateError
from tidegate.engines.local import load_network
from tidegate.model_folder import ModelFolder
from tidegate.text.windows import pad
from tidegate.toml_file import load_toml
from tidegate_training import fit as fitting
from tidegate_training.data.corpus import Corpus
from tidegate_training.data.sources import fill_implied, load_source
from tidegate_training.export.calibrate import screen_cutoffs
from tidegate_training.export.cascade import BAND
from tidegate_training.export.script import compile_networks, run
from tidegate_training.file_recipe import recipe_for_file
from tidegate_training.models.heads import HEADS
from tidegate_training.models.start import from_pretrained, from_served
from tidegate_training.recipe import Fitting, HeadSpec, Recipe
from tidegate_training.train import Folders, train

WINDOWS = [[2, *(5 + n % 12 for n in range(length)), 3] for length in (0, 1, 4, 9, 17)]


@pytest.fixture
def recipe(workshop):
    return load_toml(workshop / "recipe.toml", Recipe)


def train_file(path, workshop, labels=()):
    recipe = recipe_for_file(path, list(labels), None, str(workshop / "encoder"), None)
    return train(
        recipe, Folders(path.parent, path.parent, path.parent / "work", path.parent / "out")
    )


def test_an_unknown_label_adds_nothing_to_the_loss():
    logits = torch.tensor([[0.0, 5.0]], requires_grad=True)
    loss = fitting.masked_loss(logits, torch.tensor([[1.0, math.nan]]))
    loss.backward()
    assert loss.item() == pytest.approx(math.log(2)) and logits.grad[0, 1] == 0


@pytest.mark.parametrize("kind", HEADS)
def test_a_head_ignores_padding(kind):
    torch.manual_seed(0)
    head, states = HEADS[kind](8, 3, HeadSpec(size=4)).eval(), torch.randn(1, 9, 8)
    padded = head(states, torch.tensor([[1] * 4 + [0] * 5]))
    assert torch.allclose(padded, head(states[:, :4], torch.ones(1, 4)), atol=1e-6)


def test_the_export_agrees_with_the_network_at_shapes_that_were_not_traced(recipe):
    start = from_pretrained(recipe)
    module = compile_networks(start.hybrid, start.screen)
    for network, exported in ((start.hybrid, module.hybrid), (start.screen, module.screen)):
        assert torch.allclose(run(exported, WINDOWS), run(network.eval(), WINDOWS), atol=0.01)


def test_a_score_does_not_jump_at_the_screens_cutoff(recipe):
    start = from_pretrained(recipe)
    module = compile_networks(start.hybrid, start.screen)
    logits = run(module.screen, WINDOWS[:1])[0]
    batch = pad(WINDOWS, np.array([0]), 8)
    scores, tiers = [], []
    for above in np.linspace(-0.01, BAND + 0.01, 60):
        module.cutoffs.copy_(logits - above)
        score, tier = module(torch.tensor(batch.input_ids), torch.tensor(batch.attention_mask))
        scores.append(score[0, 0].item())
        tiers.append(tier.item())
    assert (tiers[0], tiers[-1]) == (0, 1) and scores[0] <= 0.1 < scores[-1]
    assert np.abs(np.diff(scores)).max() < 0.02


def test_cutoffs_lose_no_more_than_the_stated_share_of_each_labels_flags():
    chance = np.random.default_rng(0)
    flagged = chance.random((5000, 2)) < [0.2, 0.02]
    logits = chance.normal(-7, 1, (5000, 2)) + flagged * [6, 4]
    passed = (logits - screen_cutoffs(logits, flagged, 0.02)).max(1) >= BAND
    assert all(passed[flags].mean() >= 0.98 for flags in flagged.T)
    assert passed.mean() < 0.4


def test_the_committed_model_has_no_device_or_path_baked_in_and_fits_its_budget():
    folder = ModelFolder.find("en").path
    with zipfile.ZipFile(folder / "model.pt") as archive:
        names = archive.namelist()
        code = "".join(archive.read(name).decode() for name in names if name.endswith(".py"))
    assert "forward" in code and "cpu" not in code
    assert not [name for name in names if name.endswith(".debug_pkl")]
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 32_000_000


def test_training_can_start_from_the_scores_that_the_shipped_model_serves(tmp_path):
    (tmp_path / "decided.csv").write_text("text,insult\ntea,0\n")
    recipe = recipe_for_file(tmp_path / "decided.csv", [], None, None, "en")
    folder = ModelFolder.find("en")
    probe = folder.manifest.probes[4]
    scores = run(from_served(folder, recipe).hybrid.eval(), [probe.tokens]).sigmoid()
    assert scores[0].tolist() == pytest.approx(probe.scores, abs=0.005)


def test_a_model_continued_on_decisions_keeps_its_thresholds_and_its_screen(
    tiny_moderator, tmp_path
):
    file = tiny.write_labelled(tmp_path / "decided.csv", 12)
    recipe = recipe_for_file(file, [], None, None, str(tiny_moderator.model.path))
    continued = Moderator(train(recipe, Folders(tmp_path, tmp_path, tmp_path, tmp_path / "out")))
    assert continued.model.manifest.thresholds == tiny_moderator.model.manifest.thresholds
    old, new = (load_network(m.model.path / "model.pt") for m in (tiny_moderator, continued))
    assert torch.equal(old.cutoffs, new.cutoffs)


def test_a_killed_fit_resumes_to_the_same_weights(recipe, tmp_path, monkeypatch):
    corpus = Corpus(WINDOWS * 8, np.eye(3, dtype=np.float32)[np.arange(40) % 3], np.ones(40))
    spec, save = Fitting(epochs=2, batch_tokens=64), fitting._save

    def fitted(name):
        network = from_pretrained(recipe).hybrid
        fitting.fit(network, corpus, spec, 0, tmp_path / name)
        return network.head.out.weight

    def save_and_die(path, network, optimizer, done, scores):
        save(path, network, optimizer, done, scores)
        if done == 3:
            raise KeyboardInterrupt

    whole = fitted("whole")
    monkeypatch.setattr(fitting, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    monkeypatch.setattr(fitting, "_save", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        fitted("killed")
    assert torch.allclose(fitted("killed"), whole, atol=1e-6)


def test_a_users_file_needs_no_recipe_and_a_second_run_adds_a_version(workshop, tmp_path):
    file = tiny.write_labelled(tmp_path / "mine.csv", 200)
    first = train_file(file, workshop)
    weights = (first / "model.pt").read_bytes()
    assert train_file(file, workshop).name == "2" and (first / "model.pt").read_bytes() == weights
    [verdict] = Moderator(tmp_path / "out").moderate(["tea"])
    assert (verdict.model, list(verdict.scores), verdict.tier) == (
        "out/2",
        list(tiny.LABELS),
        "hybrid",
    )
    assert str(workshop) not in json.dumps(ModelFolder.find(first).manifest.training)


@pytest.mark.parametrize(
    ("cell", "label", "words"),
    [
        ("2", "rude", "line 2: rude is not a number"),
        ("0", "rude", "positive for rude"),
        ("1", "mean", "no column mean"),
    ],
)
def test_bad_training_data_is_named_before_anything_is_written(
    workshop, tmp_path, cell, label, words
):
    rows = "".join(f"tea {number},{cell}\n" for number in range(40))
    (tmp_path / "mine.csv").write_text("text,rude\n" + rows)
    with pytest.raises(TidegateError, match=words):
        train_file(tmp_path / "mine.csv", workshop, [label])
    assert not (tmp_path / "out").exists()


def test_a_label_is_implied_by_a_positive_part_but_not_by_a_negative_one(tmp_path):
    (tmp_path / "a.csv").write_text("text,hate\none,1\ntwo,0\n")
    source = {"file": "a.csv", "labels": {"hate": "hate"}, "validation_share": 0}
    labels = ["toxic", "hate", "insult"]
    recipe = Recipe(name="a", labels=labels, implied={"toxic": labels[1:]}, data=[source])
    examples, _ = load_source(recipe.data[0], recipe, tmp_path, tmp_path)
    fill_implied(examples, recipe)
    np.testing.assert_equal(examples.targets, [[1, 1, math.nan], [math.nan, 0, math.nan]])
