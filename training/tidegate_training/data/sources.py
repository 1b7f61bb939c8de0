"""Reads a recipe's files into examples."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tidegate.comment import Comment
from tidegate.errors import TidegateError
from tidegate.files.archive import Archive
from tidegate.mapping import RecordMapping
from tidegate_training.data.labels import Cells, parse_class, parse_label, parse_listed, value_key
from tidegate_training.data.templates import expand
from tidegate_training.recipe import Column, Recipe, Source

_FIRST_SENTENCE = re.compile(r"(.{20,160}?[.?!])\s+\S", re.DOTALL)


@dataclass(frozen=True)
class Examples:
    source: Source
    texts: list[str]
    targets: NDArray[np.float32]
    """NaN where a label is unknown."""
    marks: NDArray[np.str_]
    """Each row's cell in the source's `split` column."""

    def pick(self, rows: NDArray[np.intp]) -> Examples:
        texts = [self.texts[row] for row in rows]
        return Examples(self.source, texts, self.targets[rows], self.marks[rows])

    def sample(self, most: int | None) -> Examples:
        """At most this many rows, evenly spread."""
        if not most or most >= len(self.texts):
            return self
        return self.pick(np.arange(most) * len(self.texts) // most)


def load_source(source: Source, recipe: Recipe, recipe_folder: Path, data_folder: Path) -> Examples:
    if source.file.endswith(".toml"):
        rows = list(_template_rows(recipe_folder / source.file, recipe))
    else:
        folder = recipe_folder if source.beside else data_folder
        rows = list(_file_rows(folder / source.file, source, recipe))
    if source.first_sentence:
        rows = [(found[1], *row[1:]) for row in rows if (found := _FIRST_SENTENCE.match(row[0]))]
    if not rows:
        raise TidegateError(f"{source.file} has no rows to use")
    texts, targets, marks = zip(*rows, strict=True)
    return Examples(source, list(texts), np.array(targets, np.float32), np.array(marks))


_Rows = Iterator[tuple[str, list[float], str]]


def _template_rows(path: Path, recipe: Recipe) -> _Rows:
    for text, group in expand(path, recipe.seed):
        known = group.labels | dict.fromkeys(group.unknown, math.nan)
        yield text, [known.get(label, 0) for label in recipe.labels], ""


def _file_rows(path: Path, source: Source, recipe: Recipe) -> _Rows:
    wanted = {column: set(map(value_key, values)) for column, values in source.where.items()}
    for entry in Archive([path], RecordMapping(text=source.text)).entries():
        try:
            if not isinstance(entry.event, Comment):
                raise TidegateError(str(entry.event))
            cells = Cells(entry.record)
            if all(value_key(cells[column]) in values for column, values in wanted.items()):
                mark = cells[source.split][:16].lower() if source.split else ""
                passage = cells.get(source.passage) if source.passage else ""
                yield passage or entry.event.text, _targets(cells, source, recipe), mark
        except TidegateError as error:
            raise TidegateError(f"{path}, {entry.origin['place']}: {error}") from None


def _targets(cells: Cells, source: Source, recipe: Recipe) -> list[float]:
    if source.classes and recipe.harmless:
        binary = recipe.task == "binary"
        return parse_class(cells[source.classes], recipe.labels, recipe.harmless, binary=binary)
    if source.listed:
        return parse_listed(cells[source.listed], recipe.labels)
    targets = [_target(cells, source.labels.get(label)) for label in recipe.labels]
    if recipe.task == "multiclass" and sum(targets) > 1.01:
        raise TidegateError("a row of a multiclass task has several labels")
    return targets


def _target(cells: Cells, rule: str | float | Column | None) -> float:
    if isinstance(rule, str):
        return parse_label(cells[rule], rule)
    if isinstance(rule, Column):
        key = value_key(cells[rule.column])
        return next((v for name, v in rule.values.items() if value_key(name) == key), math.nan)
    return math.nan if rule is None else rule
