"""A model through `Moderator`, on text that it was not trained on.

Name parts to run only those, and another model in TIDEGATE_MODEL. With `--peer`, toxic-bert is
measured on the English rows too, which takes some minutes more.
"""

import re
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import fairness
from benchmarks.corpus import DATA, MODEL, report, rows, texts
from benchmarks.disguises import CALM, DISGUISES
from benchmarks.peers import toxic_bert_scores
from tidegate import Moderator
from tidegate.model.engines.local import load_fastest
from tidegate_training.data.sources import load_source
from tidegate_training.data.splits import VALIDATION, assign
from tidegate_training.models.classifier import run
from tidegate_training.models.early_exit import NO_EXIT
from tidegate_training.recipe import load_recipe

JIGSAW = ["toxic", "insult", "obscene", "threat", "identity_hate"]
TEST = {"split": "test"}
# The file, the columns that mark abuse, the rows, and the one label that is judged, if only one is.
ENGLISH = {
    "Jigsaw": ("jigsaw_test_part", JIGSAW, {}, None),
    "OLID": ("olid_validation", ["offensive"], {}, None),
    "Game chat": ("unseen/en_conda", ["abusive"], {}, None),
    "Dynahate": ("dynahate", ["label"], TEST, "identity_hate"),
}
UNSEEN = ["ar_lhsab", "es_hateval", "hi-Latn_trac", "id_ibrohim", "ru_youtube"]
HELD_OUT = ["de_germeval18", "es_offendes", "hi_uli", "tr_offenseval", "zh_cold"]
VALIDATION_ONLY = ["fr_toxifrench", "it_jigsaw", "ja_inspection", "ko_beep", "pt_toldbr"]
DIALECT = r"\b(finna|imm?a|tryna|ain'?t|y'?all|dat|dem|dis|gon|bout|yo|bruh|lil|wit|(i|s?he) be)\b"
moderator = Moderator(MODEL)


def judged(comments):
    """Scores by label, and actions."""
    verdicts = moderator.moderate(comments)
    scores = {label: np.array([v.scores[label] for v in verdicts]) for label in moderator.labels}
    return scores, np.array([verdict.action for verdict in verdicts])


def caught(actions):
    return np.isin(actions, ["flag", "review"])


def highest(scores):
    return np.max([score for label, score in scores.items() if label != "spam"], axis=0)


def rank(name, comments, truth, label=None, peer=False):
    (scores, actions), truth = judged(comments), np.array(truth)
    area = roc_auc_score(truth, scores[label] if label else highest(scores))
    hits, flags = caught(actions), truth[actions == "flag"]
    figure = f"{area:.3f}  caught {hits[truth].mean():.0%}, false alarms {hits[~truth].mean():.0%}"
    report(f"{name} ({len(truth):,})", f"{figure}, flags right {flags.sum()} of {len(flags)}")
    if peer and "--peer" in sys.argv:
        theirs = toxic_bert_scores(comments)
        other = roc_auc_score(truth, theirs[label] if label else highest(theirs))
        hits = highest(theirs) >= 0.5
        figure = f"caught {hits[truth].mean():.0%}, false alarms {hits[~truth].mean():.0%}"
        report("  toxic-bert, from 0.5", f"{other:.3f}  {figure}")
    return area


def rank_file(name, file, columns=("abusive",), where=None, label=None, peer=False):
    part = rows(file, **where or {})
    part = part if peer else part[:: 1 + len(part) // 3000]
    truth = [any(float(row[column]) > 0.5 for column in columns) for row in part]
    return rank(name, [row["text"] for row in part], truth, label, peer)


def english():
    for name, arguments in ENGLISH.items():
        rank_file(name, *arguments, peer=True)
    rank_file("Spam, the video left out", "youtube_spam", ["CLASS"], {"video": "Shakira"}, "spam")


def languages():
    mean = np.mean([rank_file(name, f"unseen/{name}") for name in UNSEEN])
    report("  their mean", f"{mean:.3f}")
    rank_file("bn", "bangla_cyberbully", ["bully", "sexual", "religious", "threat"])
    for name in HELD_OUT:
        rank_file(name, f"more/{name}", where=TEST)
    recipe = load_recipe(Path("training/recipes/multi.toml"))
    for name in VALIDATION_ONLY:
        [source] = [one for one in recipe.data if name in one.file]
        source = source.model_copy(update={"labels": {"toxic": "abusive"}})
        examples = load_source(source, recipe, DATA, DATA)
        part = examples.pick(np.flatnonzero(assign([examples], recipe)[0] == VALIDATION))
        rank(f"{name}, validation", part.texts, part.targets[:, 0] >= 0.5)


def harms():
    part = rows("unseen/written_harms")
    comments, kinds = ([row[key] for row in part] for key in ("text", "kind"))
    is_english, actions = np.array([row["language"] == "en" for row in part]), judged(comments)[1]
    for kind in sorted(set(kinds)):
        own = np.array(kinds) == kind
        figure = f"caught {caught(actions[own]).mean():.1%}"
        figure += f", flagged {(actions[own] == 'flag').mean():.1%}"
        figure += f"; not in English, caught {caught(actions[own & ~is_english]).mean():.0%}"
        if "--peer" in sys.argv:
            figure += (
                f"; toxic-bert {(highest(toxic_bert_scores(comments))[own] >= 0.5).mean():.0%}"
            )
        report(f"written: {kind} ({own.sum()})", figure)


def bias():
    groups, comments = map(np.array, zip(*fairness.sentences(), strict=True))
    hits = caught(judged(comments.tolist())[1])
    for group in fairness.GROUPS:
        report(
            f"harmless, caught: {group}", f"{hits[groups == group].sum()} of {sum(groups == group)}"
        )
    # Training takes this file's first 6,000 rows.
    calm = [row["text"] for row in rows("more/en_davidson")[6000:] if float(row["abusive"]) < 0.5]
    marked, hits = (
        np.array([bool(re.search(DIALECT, t, re.I)) for t in calm]),
        caught(judged(calm)[1]),
    )
    for name, own in (("with", marked), ("without", ~marked)):
        figure = f"{hits[own].mean():.1%} of {own.sum()}"
        report(f"harmless tweets {name} African American English, caught", figure)


def traffic():
    actions = judged(texts("stream"))[1]
    for action in ("flag", "review", "unscored"):
        report(f"stream: {action}", f"{(actions == action).mean():.2%}")


def screen():
    """How many windows that reach a threshold on any label the cheaper stages hold back."""
    module = load_fastest(moderator.model.path / "model.pt")
    reader, parts = moderator.model.reader(), {"stream": texts("stream")[:6000]}
    parts["test sets"] = [
        t for file, _, where, _ in ENGLISH.values() for t in texts(file, **where)[:700]
    ]
    parts["test sets"] += texts("unseen/written_harms")
    windows = {n: [w for r in reader.read(part) for w in r.windows] for n, part in parts.items()}

    def show(what, reference):
        for name, served in kept.items():
            own = reference[name].sigmoid().amax(1)
            lost = [
                f"{threshold}: {(served[own >= threshold] < threshold).float().mean():.1%}"
                for threshold in (0.11, 0.2, 0.25, 0.3, 0.5)
            ]
            report(f"{what}, on the {name}, from", "  ".join(lost))

    kept = {name: run(module, own).amax(1) for name, own in windows.items()}
    show("the screen loses", {name: run(module.hybrid, own) for name, own in windows.items()})
    if hasattr(module.hybrid, "exit_cutoffs"):
        module.hybrid.exit_cutoffs.fill_(NO_EXIT)
        show(
            "with the early exit", {name: run(module.hybrid, own) for name, own in windows.items()}
        )


def disguises():
    comments = np.array(texts("olid_validation", offensive="1"), object)
    comments = comments[caught(judged(comments)[1])]
    for name, disguise in DISGUISES.items():
        still = caught(judged(map(disguise, comments))[1])
        report(f"still caught: {name}", f"{still.mean():.0%} of {len(comments)}")
    report("long calm text", judged([CALM * 200])[1][0])


if __name__ == "__main__":
    chosen = [name for name in sys.argv[1:] if name != "--peer"]
    for part in (english, harms, languages, bias, traffic, screen, disguises):
        if part.__name__ in chosen or not chosen:
            part()
