"""What `make model` does after the teacher: relabel, ask an ensemble, shrink and exit early."""

import numpy as np
import pytest
import torch
from torch import nn
from transformers import BertConfig, BertModel

from tests import tiny
from tidegate import Moderator
from tidegate.errors import TidegateError
from tidegate.model.engines.local import load_network
from tidegate.model.folder import ModelFolder
from tidegate_training.data.dataset import Dataset, Folders
from tidegate_training.data.ensemble import teach
from tidegate_training.data.noise import noisy_copies
from tidegate_training.data.relabelled import digest
from tidegate_training.data.sources import Examples
from tidegate_training.export.compact import compact, expanded_state, round_as_stored
from tidegate_training.export.finish import recalibrate
from tidegate_training.models.classifier import run
from tidegate_training.models.shrink import shape_of, shrink
from tidegate_training.models.slim import Slim
from tidegate_training.models.start import from_served, with_new_vocabulary
from tidegate_training.parallel import in_chunks
from tidegate_training.recipe import EnsembleSpec, Recipe, Source
from tidegate_training.specs import ShrinkSpec


def changed(recipe, **changes):
    return Recipe.model_validate(recipe.model_dump(exclude_unset=True) | changes)


def examples(texts, targets):
    return Examples(Source(file="x"), texts, np.array(targets, np.float32), np.full(len(texts), ""))


def test_shrinking_drops_the_heads_and_units_that_do_nothing():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 4}
    config = BertConfig(vocab_size=50, num_hidden_layers=2, initializer_range=0.3, **sizes)
    bert = BertModel(config).eval().requires_grad_(False)
    for layer in bert.encoder.layer:
        layer.attention.output.dense.weight[:, 4:12] = 0
        layer.output.dense.weight[:, ::2] = 0
    slim = Slim(shape_of(config, ShrinkSpec(heads=2, feed_forward=12, exit_after=1)))
    shrink(bert, slim, torch.randint(50, (300, 9)).tolist())
    ids, mask = torch.randint(50, (2, 9)), (torch.arange(9) < torch.tensor([[9], [4]])).int()
    difference = slim(ids, mask) - bert(input_ids=ids, attention_mask=mask)[0]
    assert difference[mask == 1].abs().max() < 0.1


def test_a_shrunk_model_is_served_exits_early_and_can_be_continued(
    recipe, workshop, train, tmp_path
):
    tiny.write_labelled(tmp_path / "comments.csv", 900, share=0.3)
    teacher = str(workshop / "repository/tiny")
    hybrid = {"shrink": {"heads": 1, "feed_forward": 16, "exit_after": 1}}
    hybrid |= {"encoder": str(workshop / "encoder"), "vocabulary": 100}
    hybrid["fit"] = {"epochs": 6, "batch_tokens": 512, "learning_rate": 1e-2}
    ensemble = {"members": [{"name": teacher}]}
    small = changed(recipe, hybrid=hybrid, ensemble=ensemble, noise=0.02)
    version = train(small)

    texts = list(tiny.comments(200, seed=9))
    with Moderator(version, policy=workshop / "policy.toml") as moderator:
        actions = [verdict.action for verdict in moderator.moderate(texts)]
        windows = moderator.model.reader().openings(texts)
    assert np.mean(np.array(actions) == list(map(tiny.expected_action, texts))) > 0.97

    # A packed linear layer, which a CPU with bf16 calibrates with, would run nowhere else.
    assert b"mkldnn" not in (version / "model.pt").read_bytes()
    served = load_network(version / "model.pt").hybrid
    together = run(served, windows)
    assert torch.allclose(
        together[:20], torch.cat([run(served, [w]) for w in windows[:20]]), atol=0.01
    )
    continued = from_served(ModelFolder.find(version), changed(recipe)).hybrid.eval()
    assert torch.allclose(run(continued, windows), together, atol=0.05)
    served.exit_cutoffs.fill_(-1e4)
    exited = (run(served, windows) - together).abs().amax(1) > 1e-3
    assert 0.3 < exited.float().mean() < 0.9

    # With a token fewer, every later one has another number.
    hybrid = {"encoder": hybrid["encoder"], "vocabulary": 19, "new_vocabulary": True}
    before = from_served(ModelFolder.find(version), changed(recipe))
    kept = [text for text in texts if "tea" not in text]
    rows = [before.tokenizer.encode(text).ids for text in kept]
    expected = [run(network.eval(), rows) for network in (before.hybrid, before.screen)]
    after = with_new_vocabulary(before, changed(recipe, hybrid=hybrid), lambda: kept)
    renumbered = [after.tokenizer.encode(text).ids for text in kept]
    assert renumbered != rows
    for network, logits in zip((after.hybrid, after.screen), expected, strict=True):
        assert torch.allclose(run(network, renumbered), logits, atol=0.1)


def test_a_label_goes_to_the_window_that_earned_it(recipe, workshop, tmp_path):
    teacher = workshop / "repository/tiny"
    calm = "the tea was nice, the bread was nice, the book was nice, the music was nice. "
    rows = examples(
        [calm + "you clown, the river was nice. " + calm.replace("tea", "river")], [[1, 0, np.nan]]
    )
    spec = EnsembleSpec(members=[{"name": str(teacher)}])
    [taught] = teach([rows], recipe, spec, ModelFolder.find(teacher).reader(), tmp_path)
    assert ["clown" in text for text in taught.texts] == [False, True, False]
    assert taught.targets == pytest.approx(np.array([[0, 0, 0], [1, 0, 0], [0, 0, 0]]), abs=0.1)


def test_a_model_that_keeps_all_of_its_start_learns_nothing(recipe, workshop, train, tmp_path):
    (tmp_path / "comments.csv").write_text("text,insult,threat,spam\n" + "river,1,0,0\n" * 30)
    data = [{"file": "comments.csv", "validation_share": 0, "labels": {"insult": "insult"}}]
    fit = {"epochs": 30, "learning_rate": 2e-2}
    common = {"start_from": str(workshop / "repository/tiny"), "screen": None, "data": data}
    scores = []
    for keep in (0, 1):
        version = train(changed(recipe, hybrid={"fit": fit, "keep": keep}, **common))
        with Moderator(version) as moderator:
            scores.append(moderator.assess(["river"])[0].scores["insult"])
    assert scores[0] > 0.5 and scores[1] < 0.01


def test_a_served_model_is_calibrated_anew_without_a_fit(recipe, workshop, tmp_path):
    model = ModelFolder.find(workshop / "repository/tiny")
    folders = Folders(workshop, workshop, tmp_path / "work", tmp_path / "out")
    lower = changed(recipe, thresholds={"odds": {recipe.labels[0]: 1e-15}})
    scores = []
    for version in (model.path, *(recalibrate(model, one, folders) for one in (recipe, lower))):
        with Moderator(version) as moderator:
            scores.append(moderator.assess(["you clown"])[0].scores[recipe.labels[0]])
    assert scores[1] == pytest.approx(scores[0], abs=1e-3) and scores[2] < scores[0] - 0.2
    with pytest.raises(TidegateError, match="differ in their labels or their screen"):
        recalibrate(model, changed(recipe, screen=None), folders)


def test_work_spread_over_processes_keeps_its_order_and_its_errors():
    assert in_chunks(lambda some: [n * n for n in some], range(50), 3) == [n * n for n in range(50)]
    with pytest.raises(ZeroDivisionError):
        in_chunks(lambda some: [1 / (n - 40) for n in some], range(50), 3)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is")
def test_a_large_table_keeps_four_bits_a_value_and_survives_a_second_export():
    torch.manual_seed(0)
    table = nn.Embedding.from_pretrained(torch.randn(2**18, 64) + torch.arange(64))
    original = table.weight.clone()
    round_as_stored(table)
    holder = nn.ModuleDict({"table": table})
    compact(holder, table)
    assert holder["table"].codes.nbytes == original.numel() // 2
    assert (table.weight - original).std() < 0.12
    assert (expanded_state(holder)["table.weight"] - table.weight).std() < 0.02


def test_relabelled_rows_leave_their_source(recipe, folders, tmp_path):
    tiny.write_labelled(tmp_path / "comments.csv", 200, share=0.4)
    [before] = Dataset(recipe, folders).rounds(recipe)
    text = before.train[0].texts[0]
    (tmp_path / "new.csv").write_text(f"digest,labels\n{digest(text)},threat spam\n")
    recipe = changed(recipe, relabelled={"file": "new.csv", "validation_share": 0})
    [after] = Dataset(recipe, folders).rounds(recipe)
    assert text not in after.train[0].texts
    assert (after.train[1].texts, after.train[1].targets.tolist()) == ([text], [[0, 1, 1]])


def test_noise_changes_the_spelling_and_keeps_the_labels():
    texts = [f"these words number {n} stay readable" for n in range(200)]
    [copies] = noisy_copies([examples(texts, [[n] for n in range(200)])], 0.5, seed=0)
    assert len(copies.texts) == 100 and len(set(copies.texts) & set(texts)) < 10
    assert all(str(int(n)) in text for text, [n] in zip(copies.texts, copies.targets, strict=True))
