"""From a recipe's training rows to the corpus that is fitted: labels filled in, and rows added."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tidegate.errors import TidegateError
from tidegate.text.reader import Reader
from tidegate_training.data.corpus import Corpus, amid_calm_text, build_corpus
from tidegate_training.data.ensemble import teach
from tidegate_training.data.noise import noisy_copies
from tidegate_training.data.sources import Examples
from tidegate_training.data.splits import resample
from tidegate_training.data.teacher import ask_teacher
from tidegate_training.recipe import Recipe


def training_corpus(
    parts: Sequence[Examples], recipe: Recipe, reader: Reader, work: Path, seed: int
) -> Corpus:
    """Other models' answers are kept in `work`, since asking them can take as long as fitting."""
    training = [examples for examples in parts if examples.source.passes]
    for examples in training:
        fill_from_teacher(examples, recipe, work / "teacher.npz")
        fill_absent(examples, recipe)
        fill_implied(examples, recipe)
    if not training:
        raise TidegateError("every source has `passes = 0`, so there is nothing to learn from")
    training = resample(training, recipe)
    if recipe.ensemble:
        training = teach(training, recipe, recipe.ensemble, reader, work)
    corpus = build_corpus(training + noisy_copies(training, recipe.noise, seed), reader)
    if not corpus.windows:
        raise TidegateError("no training row has any text to learn from")
    return amid_calm_text(corpus, recipe.buried, recipe.window, seed)


def fill_from_teacher(examples: Examples, recipe: Recipe, cache: Path) -> None:
    rows = np.flatnonzero(~(examples.targets >= 0.5).any(axis=1))
    if not recipe.teacher or not examples.source.teacher or not len(rows):
        return
    texts = [examples.texts[row] for row in rows]
    scores = ask_teacher(recipe.teacher.name, texts, recipe.window, cache)
    trust = recipe.teacher.trust if examples.source.trust is None else examples.source.trust
    for label in examples.source.teacher:
        column = examples.targets[:, recipe.labels.index(label)]
        column[rows] = np.where(np.isnan(column[rows]), trust * scores[label], column[rows])


def fill_absent(examples: Examples, recipe: Recipe) -> None:
    calm = ~(examples.targets >= 0.5).any(axis=1)
    for label in recipe.assumed_absent:
        column = examples.targets[:, recipe.labels.index(label)]
        column[calm & np.isnan(column)] = 0


def fill_implied(examples: Examples, recipe: Recipe) -> None:
    """A low part says nothing about the whole while another part is unknown."""
    for label, parts in recipe.implied.items():
        known = examples.targets[:, [recipe.labels.index(part) for part in parts]]
        highest = np.fmax.reduce(known, axis=1)
        column = examples.targets[:, recipe.labels.index(label)]
        rows = np.isnan(column) & ((highest >= 0.5) | ~np.isnan(known).any(axis=1))
        column[rows] = highest[rows]
