"""What changes between two models or policies on one file."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from tidegate.review.stats import Share
from tidegate.verdict import ACTIONS
from tidegate_training.reports.outcomes import Outcomes, share
from tidegate_training.reports.scored_file import LabelledFile, Scores


@dataclass(frozen=True)
class Side:
    name: str
    actions: dict[str, int]
    review_share: Share | None
    outcomes: Outcomes | None
    roc_auc: dict[str, float]

    @classmethod
    def of(cls, name: str, file: LabelledFile, scores: Scores) -> Side:
        flagged, reviewed = scores.actions == "flag", scores.actions == "review"
        areas = {}
        for label, truth in file.truth.items():
            known = ~np.isnan(truth)
            if label in scores.by_label and len(set(truth[known])) == 2:
                areas[label] = round(roc_auc_score(truth[known], scores.by_label[label][known]), 4)
        return cls(
            name,
            {action: int((scores.actions == action).sum()) for action in ACTIONS},
            share(reviewed),
            Outcomes.of(file.abusive(), flagged, reviewed) if file.truth else None,
            areas,
        )


@dataclass(frozen=True)
class Comparison:
    comments: int
    a: Side
    b: Side
    moves: dict[str, int]
    """How many comments went from one action to another: `allow -> review`."""
    changed: list[dict[str, str]]

    @classmethod
    def of(cls, file: LabelledFile, a: tuple[str, Scores], b: tuple[str, Scores]) -> Comparison:
        before, after = a[1].actions, b[1].actions
        changed = [
            {"id": file.comments[row].id, "a": str(before[row]), "b": str(after[row])}
            for row in np.flatnonzero(before != after)
        ]
        moves = Counter(f"{change['a']} -> {change['b']}" for change in changed)
        sides = (Side.of(name, file, scores) for name, scores in (a, b))
        return cls(len(before), next(sides), next(sides), dict(moves.most_common()), changed)
