"""Has other models label the training rows, window by window, as serving will read them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from tidegate.text.reader import Reader
from tidegate_training.data.sources import Examples
from tidegate_training.data.splits import join
from tidegate_training.data.teacher import ask_teacher
from tidegate_training.parallel import in_chunks
from tidegate_training.recipe import EnsembleSpec, Member, Recipe

# An abusive row is no use without the window that earned its label; any of a harmless one will do.
_CHARACTERS_FOR_A_WINDOW = {True: 125, False: 500}


def teach(
    parts: Sequence[Examples], recipe: Recipe, spec: EnsembleSpec, reader: Reader, work: Path
) -> list[Examples]:
    """Rows of one window each, whose targets blend people's labels with the ensemble's scores."""
    chance = np.random.default_rng(recipe.seed)
    split = _windows([_drawn(part, spec, chance) for part in parts], reader, spec.characters)
    scores = _scores(join([rows for rows, _ in split])[0], recipe, spec, work)
    ends = np.cumsum([len(owners) for _, owners in split])
    taught = []
    for (rows, owners), own in zip(split, np.split(scores, ends[:-1]), strict=True):
        labels = _on_the_worst_window(rows.targets, own, owners)
        share = spec.share if rows.source.ensemble_share is None else rows.source.ensemble_share
        both = share * own + (1 - share) * labels
        targets = np.where(np.isnan(both), np.fmax(own, labels), both)
        blended = replace(rows, targets=targets.astype(np.float32))
        taught.append(blended.pick(np.flatnonzero(~np.isnan(targets).all(axis=1))))
    return taught


def _drawn(examples: Examples, spec: EnsembleSpec, chance: np.random.Generator) -> Examples:
    """Only rows that will be trained on are worth the ensemble's time."""
    passes = spec.passes * examples.source.passes
    drawn = examples.pick(np.flatnonzero(chance.random(len(examples.texts)) < passes))
    return replace(drawn, source=drawn.source.model_copy(update={"passes": max(1, passes)}))


def _windows(
    parts: Sequence[Examples], reader: Reader, characters: int
) -> list[tuple[Examples, NDArray[np.intp]]]:
    """The text of each row's windows, with the row's targets; and the row that each is from."""

    def cut(texts: Sequence[str]) -> Iterator[list[str]]:
        starts = [text[:characters] for text in texts]
        for start, reading in zip(starts, reader.read_once(starts), strict=True):
            spans = Counter(reading.spans).items()
            yield [
                part for span, count in spans for part in _overlapping(start[slice(*span)], count)
            ]

    found, split = iter(in_chunks(cut, join(parts)[0])), []
    for examples in parts:
        own = [
            next(found)[: 1 + (characters - 1) // _CHARACTERS_FOR_A_WINDOW[is_abusive]]
            for is_abusive in np.fmax.reduce(examples.targets, axis=1) >= 0.5
        ]
        rows = np.repeat(np.arange(len(own)), list(map(len, own)))
        split.append((replace(examples.pick(rows), texts=list(chain(*own))), rows))
    return split


def _overlapping(sentence: str, count: int) -> list[str]:
    """A sentence that fills several windows, in as many parts that each fit about one."""
    step = len(sentence) / (count + 0.25)
    return [sentence[round(n * step) : round((n + 1.25) * step)] for n in range(count)]


def _scores(
    texts: Sequence[str], recipe: Recipe, spec: EnsembleSpec, work: Path
) -> NDArray[np.float64]:
    """The weighted mean of the members' logits; NaN where no member speaks."""
    scores = np.stack([_opinion(member, texts, recipe, spec, work) for member in spec.members])
    weights = np.array([member.weight for member in spec.members])[:, None, None] * ~np.isnan(
        scores
    )
    sums, totals = np.nansum(weights * logit(scores.clip(1e-5, 1 - 1e-5)), 0), weights.sum(0)
    means: NDArray[np.float64] = expit(sums / np.where(totals > 0, totals, np.nan))
    return means


def _opinion(
    member: Member, texts: Sequence[str], recipe: Recipe, spec: EnsembleSpec, work: Path
) -> NDArray[np.float64]:
    """One member's scores, and NaN where it has no say."""
    is_teacher = recipe.teacher and recipe.teacher.name == member.name
    cache = work / ("teacher.npz" if is_teacher else f"member-{spec.members.index(member)}.npz")
    answers = ask_teacher(member.name, texts, recipe.window, cache)
    scores = np.full((len(texts), len(recipe.labels)), np.nan)
    for label in member.labels or recipe.labels:
        scores[:, recipe.labels.index(label)] = answers[label]
    return scores


def _on_the_worst_window(
    targets: NDArray[np.float32], scores: NDArray[np.float64], owners: NDArray[np.intp]
) -> NDArray[np.float32]:
    """A label holds for the window that scores highest on it. Its absence holds for all."""
    scores = np.nan_to_num(scores)
    highest = np.zeros((owners.max(initial=0) + 1, scores.shape[1]))
    np.maximum.at(highest, owners, scores)
    return np.where((targets >= 0.5) & (scores < highest[owners]), np.float32("nan"), targets)
