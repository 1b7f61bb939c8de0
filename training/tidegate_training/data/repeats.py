"""Counts the texts that a data set holds more than once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tidegate_training.data.sources import Examples
from tidegate_training.data.splits import TEST, TRAIN, Places, group_texts, join


@dataclass(frozen=True)
class Repeats:
    rows: int
    repeats: int
    """Rows whose text stands in an earlier row."""
    conflicts: int
    """Texts that are positive for a label in one row and negative in another."""
    leaked: int
    """Test rows whose text is also trained on."""

    @classmethod
    def count(cls, sources: Sequence[Examples], places: Places) -> Repeats:
        groups, targets, parts = group_texts(sources), join(sources)[1], np.concatenate(places)
        disputed = [
            np.intersect1d(groups[label >= 0.5], groups[label < 0.5]) for label in targets.T
        ]
        return cls(
            rows=len(groups),
            repeats=len(groups) - len(np.unique(groups)),
            conflicts=len(np.unique(np.concatenate(disputed))),
            leaked=int(np.isin(groups[parts == TEST], groups[parts == TRAIN]).sum()),
        )

    def __str__(self) -> str:
        return (
            f"{self.rows:,} rows: {self.repeats:,} repeat another, {self.conflicts:,} texts have "
            f"conflicting labels, {self.leaked:,} test rows are also trained on"
        )
