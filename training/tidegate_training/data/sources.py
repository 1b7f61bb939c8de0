"""Reads a recipe's files into examples. An unknown label is NaN, never 0."""

import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tidegate.backfill.archive import Archive
from tidegate.backfill.readers.rows import column_key
from tidegate.comment import Comment
from tidegate.errors import TidegateError
from tidegate.mapping import RecordMapping
from tidegate_training.data.teacher import ask_teacher
from tidegate_training.data.templates import expand
from tidegate_training.recipe import Column, Recipe, Source

_FIRST_SENTENCE = re.compile(r"(.{20,160}?[.?!])\s+\S", re.DOTALL)
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "": math.nan}


@dataclass
class Examples:
    source: Source
    texts: list[str]
    targets: NDArray[np.float32]


def load_source(
    source: Source, recipe: Recipe, recipe_folder: Path, data_folder: Path
) -> tuple[Examples, Examples]:
    """A file's training and validation examples. A text's repeats stay on one side."""
    if source.file.endswith(".toml"):
        rows = _template_rows(recipe_folder / source.file, recipe)
    else:
        rows = _file_rows(data_folder / source.file, source, recipe.labels)
    parts: dict[str, list[tuple[str, list[float]]]] = {"train": [], "validation": []}
    for text, targets, split in rows:
        if source.first_sentence:
            if not (sentence := _FIRST_SENTENCE.match(text)):
                continue
            text = sentence[1]
        if split is None:
            draw = zlib.crc32(" ".join(text.lower().split()).encode(errors="replace")) / 2**32
            split = "validation" if draw < source.validation_share else "train"
        if split in parts:
            parts[split].append((text, targets))
    if not parts["train"]:
        raise TidegateError(f"{source.file} has no training rows")

    def gather(part: list[tuple[str, list[float]]]) -> Examples:
        targets = np.array([row for _, row in part], np.float32).reshape(-1, len(recipe.labels))
        return Examples(source, [text for text, _ in part], targets)

    return gather(parts["train"][: source.take]), gather(parts["validation"])


def fill_from_teacher(examples: Examples, recipe: Recipe, cache: Path) -> None:
    rows = np.flatnonzero(~(examples.targets >= 0.5).any(axis=1))
    if not recipe.teacher or not examples.source.teacher or not len(rows):
        return
    texts = [examples.texts[row] for row in rows]
    scores = ask_teacher(recipe.teacher.name, texts, recipe.window, cache)
    for label in examples.source.teacher:
        if label not in scores:
            raise TidegateError(f"{recipe.teacher.name} has no label {label}")
        column = examples.targets[:, recipe.labels.index(label)]
        guess = recipe.teacher.trust * scores[label]
        column[rows] = np.where(np.isnan(column[rows]), guess, column[rows])


def fill_implied(examples: Examples, recipe: Recipe) -> None:
    """A low part says nothing about the whole while another part is unknown."""
    for label, parts in recipe.implied.items():
        known = examples.targets[:, [recipe.labels.index(part) for part in parts]]
        highest = np.fmax.reduce(known, axis=1)
        column = examples.targets[:, recipe.labels.index(label)]
        rows = np.isnan(column) & ((highest >= 0.5) | ~np.isnan(known).any(axis=1))
        column[rows] = highest[rows]


_Rows = Iterator[tuple[str, list[float], str | None]]


def _template_rows(path: Path, recipe: Recipe) -> _Rows:
    for text, group in expand(path, recipe.seed):
        known = group.labels | dict.fromkeys(group.unknown, math.nan)
        yield text, [known.get(label, 0) for label in recipe.labels], None


def _file_rows(path: Path, source: Source, labels: list[str]) -> _Rows:
    for entry in Archive([path], RecordMapping(text=source.text)).entries():
        try:
            if not isinstance(entry.event, Comment):
                raise TidegateError(str(entry.event))
            cells = {column_key(name): value for name, value in entry.record.items()}
            if all(_cell(cells, name) in source.where[name] for name in source.where):
                yield (
                    entry.event.text,
                    [_target(cells, source.labels.get(label)) for label in labels],
                    _cell(cells, source.split).lower() if source.split else None,
                )
        except TidegateError as error:
            raise TidegateError(f"{path}, {entry.origin['place']}: {error}") from None


def _cell(cells: dict[str, object], column: str) -> str:
    if (key := column_key(column)) not in cells:
        raise TidegateError(f"no column {column} (found: {', '.join(cells)})")
    return "" if cells[key] is None else str(cells[key]).strip()


def _target(cells: dict[str, object], rule: str | float | Column | None) -> float:
    if rule is None or isinstance(rule, float):
        return math.nan if rule is None else rule
    if isinstance(rule, Column):
        return rule.values.get(_cell(cells, rule.column), math.nan)
    return parse_label(_cell(cells, rule), rule)


def parse_label(value: object, column: str) -> float:
    """A number from 0 to 1, or true or false. An empty cell is unknown."""
    cell = "" if value is None else str(value).strip().lower()
    if cell in _TRUTH:
        return _TRUTH[cell]
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        number = math.inf
    if not (0 <= number <= 1 or math.isnan(number)):
        raise TidegateError(f"{column} is not a number from 0 to 1")
    return number
