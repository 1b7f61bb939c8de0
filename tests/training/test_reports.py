import json

import numpy as np
import pytest

from tests import tiny
from tests.servers.stream import tidegate
from tidegate import Moderator, Policy
from tidegate.policy import NEVER, Thresholds
from tidegate_training.reports.scored_file import LabelledFile, Scores
from tidegate_training.reports.thresholds import Request, choose

START = Policy(labels={label: Thresholds(review=0.35, flag=0.8) for label in ("insult", "spam")})


def honest_scores(spam=0.0):
    """Each insult score is the true chance of an insult. The file does not judge spam."""
    chance = np.random.default_rng(0)
    insult = chance.beta(0.15, 1, 20_000)
    file = LabelledFile([], {"insult": (chance.random(20_000) < insult).astype(float)}, False)
    by_label = {"insult": insult, "spam": np.where(chance.random(20_000) < spam, 0.5, 0)}
    return file, Scores(by_label, np.full(20_000, "allow"))


@pytest.mark.parametrize("budget", [0.01, 0.05])
def test_thresholds_meet_the_precision_and_use_the_budget(budget):
    file, scores = honest_scores()
    choice = choose(START, file, scores, scores, Request(budget, 0.9, 0.1))
    flagged, reviewed = scores.under(choice.policy)
    assert 0.9 <= file.truth["insult"][flagged].mean() < 0.92
    assert budget - 0.004 < reviewed.mean() <= budget
    assert not choice.unmet and choice.policy.labels["spam"] == START.labels["spam"]


def test_the_flags_of_all_labels_together_meet_the_precision():
    # Each label is right 9 times in 10, on the same comments and other wrong ones each.
    truth = np.array([1.0] * 18 + [0] * 22)
    by_label = {"insult": truth * 0.9, "spam": truth * 0.9}
    by_label["insult"][18:20] = by_label["spam"][20:22] = 0.8
    file = LabelledFile([], dict.fromkeys(by_label, truth), False)
    scores = Scores(by_label, np.full(40, "allow"))
    flagged, _ = scores.under(choose(START, file, scores, scores, Request(0, 0.9, 0.1)).policy)
    assert flagged.tolist() == (truth == 1).tolist()


def separable(**positives):
    """500 calm rows, and for each label some rows that score as given."""
    rows = 500 + sum(map(len, positives.values()))
    truth, by_label, start = {}, {}, 500
    for label, own in positives.items():
        truth[label], by_label[label] = np.zeros(rows), np.full(rows, 0.01)
        truth[label][start : start + len(own)], by_label[label][start : start + len(own)] = 1, own
        start += len(own)
    return LabelledFile([None] * rows, truth, False), Scores(by_label, np.full(rows, "allow"))


@pytest.mark.parametrize("insults", [[0.9] * 3, [0.95] * 100])
def test_too_few_rows_or_an_easy_file_change_nothing(insults):
    file, scores = separable(insult=insults, spam=[])
    choice = choose(START, file, scores, scores, Request(0.03, 0.9, 0.1))
    assert choice.policy.labels == START.labels and not choice.unmet
    assert ("insult" in choice.kept) == (len(insults) == 3)


def test_a_small_budget_goes_to_the_most_severe_label():
    file, scores = separable(spam=[0.9] * 10 + [0.45] * 20, insult=[0.9] * 10 + [0.4] * 20)
    severe = Thresholds(review=0.35, flag=0.8, severity=4)
    start = START.replace(labels=START.labels | {"insult": severe})
    _, reviewed = scores.under(choose(start, file, scores, scores, Request(0.04, 0.9, 0.1)).policy)
    assert file.truth["insult"][reviewed].tolist() == [1] * 20


def test_a_milder_label_that_the_file_lacks_does_not_take_a_severe_ones_budget():
    file, scores = honest_scores(spam=0.2)
    severe = Thresholds(review=0.35, flag=0.8, severity=4)
    start = START.replace(labels=START.labels | {"insult": severe})
    choice = choose(start, file, scores, scores, Request(0.15, 0.9, 0.1))
    assert choice.policy.labels["insult"].review == 0.35 and "over the budget" in choice.unmet[0]


def test_a_request_that_cannot_be_met_is_said_so():
    file, scores = honest_scores(spam=0.2)
    file.truth["insult"][scores.by_label["insult"] > 0.9] = 0
    choice = choose(START, file, scores, scores, Request(0.03, 0.95, 0.1))
    assert choice.policy.labels["insult"].flag == NEVER
    assert "no threshold flags insult" in choice.unmet[0] and "over the budget" in choice.unmet[1]


def test_the_written_policy_loads_and_compare_shows_what_it_changes(tiny_settings, tmp_path):
    model, policy = tiny_settings.values()
    file = tiny.write_labelled(tmp_path / "labelled.csv", 400, seed=9)
    done = tidegate("thresholds", file, "--model", model, "-o", "new.toml", cwd=tmp_path)
    assert done.returncode == 0 and "flags right" in done.stdout
    assert (tmp_path / "new.png").read_bytes().startswith(b"\x89PNG")
    assert Moderator(model, policy=tmp_path / "new.toml").moderate(["a clown"])[0].action == "flag"

    sides = (policy, f"{model}+new.toml", file, "--model", model)
    report = json.loads(tidegate("compare", *sides, "--json", cwd=tmp_path).stdout)
    reviews = [tiny.expected_action(text) for text in tiny.comments(400, seed=9)].count("review")
    assert report["a"]["actions"]["review"] == report["moves"]["review -> flag"] == reviews
    assert report["b"]["outcomes"]["flag_recall"]["value"] == 1
    assert f"Review load: -{reviews}" in tidegate("compare", *sides, cwd=tmp_path).stdout
