"""A served model's measured quality and cost."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.comment import Comment
from tidegate.model.manifest import Manifest
from tidegate.moderator import Moderator
from tidegate_training.reports.metrics import Judged
from tidegate_training.reports.scored_file import Scores

SURE = 0.95
"""From this confidence against a label, a row is listed as perhaps mislabelled."""


@dataclass(frozen=True)
class Evaluation:
    model: str
    judged: Judged
    prediction_seconds: float
    training_seconds: float | None
    curves: dict[str, dict[str, dict[str, float]]]
    """For each network, its training and validation loss by step."""
    partly_known: int = 0
    """Rows that the model could not read, or not all of. They count with the scores they got."""

    @classmethod
    def of(
        cls, moderator: Moderator, comments: Sequence[str | Comment], truth: NDArray[Any]
    ) -> Evaluation:
        manifest = moderator.model.manifest
        began = time.perf_counter()
        scores = Scores.of(moderator, comments)
        seconds = time.perf_counter() - began
        table = np.column_stack(list(scores.by_label.values()))
        return cls(
            moderator.model.id,
            Judged.of(manifest.labels, truth, table, exclusive_harmless(manifest)),
            seconds,
            manifest.training["seconds"],
            manifest.training["curves"],
            sum(bool(context.reasons) for context in scores.contexts.values()),
        )

    @cached_property
    def figures(self) -> dict[str, Any]:
        return {
            "format": 1,
            "model": self.model,
            "training_seconds": self.training_seconds,
            "prediction_seconds": round(self.prediction_seconds, 3),
            "not_wholly_read": self.partly_known,
        } | self.judged.measure()

    def mislabelled(self, comments: Sequence[Comment]) -> list[list[object]]:
        """A table, with its header."""
        judged = self.judged
        rows: list[list[object]] = [["id", "label", "marked", "score", "text"]]
        for row, column in judged.mislabelled(SURE):
            marked: object = int(judged.truth[row, column])
            if judged.exclusive:
                marked = judged.labels[judged.truth[row].argmax()]
            score = round(float(judged.scores[row, column]), 4)
            rows.append(
                [comments[row].id, judged.labels[column], marked, score, comments[row].text]
            )
        return rows


def exclusive_harmless(manifest: Manifest) -> str | None:
    harmless: str | None = manifest.training["harmless"]
    return harmless if manifest.training["task"] == "multiclass" else None
