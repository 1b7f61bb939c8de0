"""A recipe's data, read once and divided for any fold."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tidegate.errors import TidegateError
from tidegate_training.data.relabelled import relabel
from tidegate_training.data.repeats import Repeats
from tidegate_training.data.sources import load_source
from tidegate_training.data.splits import Parts, assign, divide, join
from tidegate_training.parallel import in_chunks
from tidegate_training.recipe import Recipe


@dataclass(frozen=True)
class Folders:
    recipe: Path
    data: Path
    work: Path
    """Checkpoints, the teacher's answers and reports."""
    out: Path


class Dataset:
    def __init__(self, recipe: Recipe, folders: Folders) -> None:
        self._folder = folders.recipe
        self._first = in_chunks(
            lambda some: [load_source(s, recipe, folders.recipe, folders.data) for s in some],
            recipe.data,
            size=2,
        )
        self._second = [
            load_source(first.source.in_second_round(), recipe, folders.recipe, folders.data)
            if first.source.second.model_fields_set
            else first
            for first in self._first
        ]

    def rounds(self, recipe: Recipe, fold: int = 0) -> list[Parts]:
        """The parts for each round of fitting. A row is in the same part in all of them."""
        places = assign(self._first, recipe, fold)
        sources = [self._first, self._second] if recipe.hybrid.second else [self._first]
        rounds = [divide(examples, places) for examples in sources]
        if source := recipe.relabelled:
            rounds = [relabel(parts, source, recipe, self._folder) for parts in rounds]
        if not recipe.start_from:
            _require_enough(rounds[-1], recipe)
        return rounds

    def repeats(self, recipe: Recipe) -> Repeats:
        return Repeats.count(self._first, assign(self._first, recipe))


def _require_enough(parts: Parts, recipe: Recipe) -> None:
    targets = join(parts.train)[1]
    filled = set(recipe.implied).union(*(source.teacher for source in recipe.data))
    for label, column in zip(recipe.labels, targets.T, strict=True):
        for kind, rows in (("positive", column >= 0.5), ("negative", column < 0.5)):
            if not rows.any() and label not in filled:
                raise TidegateError(f"no training row is {kind} for {label}")
    if recipe.task == "multiclass" and not (np.sum(targets, axis=1) < 0.5).any():
        raise TidegateError(f"no training row is of the harmless class, {recipe.harmless}")
    if not join(parts.validation)[0]:
        raise TidegateError("no row is held out for validation; add rows")
