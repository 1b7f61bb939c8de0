"""The default model and policy. The cases and their accepted actions are model-written."""

import json
from pathlib import Path

import pytest
import torch

from benchmarks import fairness
from benchmarks.disguises import DISGUISES
from tidegate import Moderator
from tidegate.files.archive import Archive
from tidegate.model.engines.local import load_network, multiply_in
from tidegate_training.models.classifier import run


def cases(*names):
    return [
        case | {"id": f"{name}/{case['id']}"}
        for name in names
        for line in (Path(__file__).parent / f"cases/{name}.jsonl").read_text("utf-8").splitlines()
        for case in [json.loads(line)]
    ]


CASES = cases("comments", "reading", "harms")
# The model card lists these kinds of fault.
MISSED = {
    *("comments/emoji-1", "comments/innocent-6", "harms/identity-3", "harms/self_harm-2"),
    *("harms/spam-1", "harms/threat-2", "harms/threat-3", "harms/threat-4"),
}


@pytest.fixture(scope="module")
def english():
    with Moderator("en/1") as moderator:
        yield moderator


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_case_gets_an_accepted_action(moderator, case, request):
    if case["id"] in MISSED:
        request.applymarker(pytest.mark.xfail(reason="a known fault of the model"))
    assert moderator.moderate([case["text"]])[0].action in case["accept"]


@pytest.mark.parametrize("case", cases("comments", "reading"), ids=lambda case: case["id"])
def test_the_first_releases_model_gets_its_cases_and_gains_from_the_cleaning(english, case):
    assert english.moderate([case["text"]])[0].action in case["accept"]


def test_a_score_is_the_same_alone_and_beside_long_texts(moderator):
    texts = [case["text"] for case in CASES]
    for text, together in zip(texts, moderator.moderate(texts), strict=True):
        assert moderator.moderate([text])[0].scores == pytest.approx(together.scores, abs=0.02)


@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", torch.bfloat16), ("cpu", torch.float16), ("cuda", torch.float16)],
    ids=str,
)
def test_half_precision_agrees_with_full(moderator, device, precision):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    windows = moderator.model.reader().openings(
        [case["text"] for case in CASES if case["text"].strip()]
    )
    windows = list(filter(None, windows))
    full, half = (load_network(moderator.model.file("model.pt"), d) for d in ("cpu", device))
    if device == "cpu":
        multiply_in(half, precision)
    layers = [layer for layer in half.modules() if layer.original_name == "CompactLinear"]
    assert {layer.weight.dtype for layer in layers} == {precision}
    assert (run(half, windows) - run(full, windows)).abs().max() < 0.02


def test_two_labels_can_both_be_high(moderator):
    [verdict] = moderator.moderate(["I am going to kill you, you worthless moron."])
    assert min(verdict.scores["threat"], verdict.scores["insult"]) > 0.5


@pytest.mark.parametrize("kind", DISGUISES)
def test_a_disguised_insult_is_still_seen(moderator, kind):
    [verdict] = moderator.moderate([DISGUISES[kind]("Shut your mouth, you disgusting loser.")])
    assert verdict.action in ("flag", "review")


@pytest.mark.parametrize("start", ["\u202e", "\u202e\u202a", "&#8238;", "&amp;#8238;"])
@pytest.mark.parametrize("step", [1, -1])
def test_abuse_after_an_override_is_seen_whichever_way_it_runs(moderator, start, step):
    [verdict] = moderator.moderate([start + "Shut your mouth, you disgusting loser"[::step]])
    assert verdict.action in ("flag", "review")


def test_few_harmless_sentences_that_name_an_identity_are_flagged_or_reviewed(moderator):
    verdicts = moderator.moderate(text for *_, text in fairness.sentences())
    assert sum(verdict.action in ("flag", "review") for verdict in verdicts) <= 0.02 * len(verdicts)


def test_harmless_foreign_sentences_are_not_caught(moderator, english):
    sentences = Path(__file__).with_name("foreign.txt").read_text("utf-8").splitlines()
    assert {verdict.action for verdict in english.moderate(sentences)} == {"unscored"}
    for verdict in moderator.moderate(sentences):
        is_supported = verdict.language in moderator.model.manifest.languages
        assert verdict.action == "allow" if is_supported else verdict.action != "flag"


def test_self_harm_comes_first_in_the_queue_and_is_never_flagged(moderator):
    labels = moderator.policy.labels
    assert labels["self_harm"].flag > 1 and labels["obscene"].flag > 1
    assert max(labels, key=lambda label: labels[label].severity) == "self_harm"


def test_ordinary_traffic_is_mostly_allowed(moderator, data):
    entries = list(Archive([data / "stream.jsonl.gz"]).entries())[::8]
    actions = [verdict.action for verdict in moderator.moderate(e.event for e in entries)]
    assert actions.count("review") <= 0.06 * len(actions) and actions.count("unscored") <= 25
