"""How well scores match labels. A figure that the rows cannot give is None."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

Figures = dict[str, float | None]
Truth = NDArray[np.bool_]
Chances = NDArray[np.float64]

HEADINGS = {
    "accuracy": "accuracy",
    "hamming_loss": "Hamming loss",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mcc": "MCC",
    "kappa": "kappa",
    "roc_auc": "ROC-AUC",
    "average_precision": "average precision",
    "calibration_error": "calibration error",
}
_BINS = 10


@dataclass(frozen=True)
class Judged:
    """Rows by labels. A label is predicted from 0.5; an exclusive class, where it is highest."""

    labels: Sequence[str]
    truth: Chances
    """1, 0, or NaN where a row does not judge a label."""
    scores: Chances
    exclusive: bool

    @classmethod
    def of(
        cls, labels: Sequence[str], truth: NDArray[Any], scores: NDArray[Any], harmless: str | None
    ) -> Judged:
        """`harmless` makes the labels exclusive, and joins them as one more class."""
        if harmless:
            truth, scores = (np.column_stack([a, 1 - a.sum(axis=1)]) for a in (truth, scores))
            one_hot = np.eye(truth.shape[1])[truth.argmax(axis=1)]
            truth = np.where(np.isnan(truth[:, -1:]), np.nan, one_hot)
            return cls([*labels, harmless], truth, scores.clip(0, 1), exclusive=True)
        return cls(labels, np.floor(truth + 0.5), scores, exclusive=False)

    @cached_property
    def predicted(self) -> Truth:
        if self.exclusive:
            chosen: Truth = np.eye(len(self.labels), dtype=bool)[self.scores.argmax(axis=1)]
            return chosen
        return self.scores >= 0.5

    def by_label(self) -> Iterator[tuple[str, Truth, Truth, Chances]]:
        """For each label that some row judges: the truth, the prediction and the score."""
        for column, label in enumerate(self.labels):
            if (rows := ~np.isnan(self.truth[:, column])).any():
                truth = self.truth[rows, column] == 1
                yield label, truth, self.predicted[rows, column], self.scores[rows, column]

    def confusion(self) -> dict[str, list[list[int]]]:
        """True classes down, predicted ones across: one matrix, or no and yes for each label."""
        if self.exclusive:
            return {"classes": _counts(*self._classes(), len(self.labels))}
        return {label: _counts(truth, said, 2) for label, truth, said, _ in self.by_label()}

    def measure(self) -> dict[str, Any]:
        known = ~np.isnan(self.truth)
        rows = known.any(axis=1)
        right = ((self.truth == self.predicted) | ~known)[rows].all(axis=1)
        labels = {
            label: {"rows": len(truth), "positives": int(truth.sum())}
            | _figures(truth, said, scores)
            for label, truth, said, scores in self.by_label()
        }
        measured = {
            "rows": int(rows.sum()),
            "exact_match": float(right.mean()),
            "micro": _figures(self.truth[known] == 1, self.predicted[known], self.scores[known]),
            "macro": {name: mean([own[name] for own in labels.values()]) for name in HEADINGS},
            "labels": labels,
            "confusion": self.confusion(),
        }
        if self.exclusive:
            measured["classes"] = _agreement(np.array(self.confusion()["classes"]))
        return measured

    def mislabelled(self, confidence: float) -> list[tuple[int, int]]:
        """The row and column of each label that the model is sure is wrong, the surest first."""
        doubt = self.scores - self.truth if self.exclusive else np.abs(self.scores - self.truth)
        cells = np.argwhere(doubt >= confidence)
        return [(row, column) for row, column in cells[np.argsort(-doubt[tuple(cells.T)])].tolist()]

    def _classes(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        rows = ~np.isnan(self.truth[:, 0])
        return self.truth[rows].argmax(axis=1), self.predicted[rows].argmax(axis=1)


def mean(figures: Sequence[float | None]) -> float | None:
    given = [figure for figure in figures if figure is not None]
    return sum(given) / len(given) if given else None


def reliability(truth: Truth, scores: Chances) -> tuple[Chances, Chances, Chances]:
    """For each tenth of the scale that has rows: mean score, share positive, and share of rows."""
    bins = np.minimum(scores * _BINS, _BINS - 1).astype(np.intp)
    rows, said, found = (np.bincount(bins, w, _BINS) for w in (np.ones(len(bins)), scores, truth))
    used = rows > 0
    return said[used] / rows[used], found[used] / rows[used], rows[used] / len(bins)


def _figures(truth: Truth, predicted: Truth, scores: Chances) -> Figures:
    counts = _counts(truth, predicted, 2)
    (_, false_yes), (false_no, true_yes) = counts
    wrong = false_yes + false_no
    has_both = 0 < truth.sum() < len(truth)
    said, found, weights = reliability(truth, scores)
    return {
        "accuracy": 1 - wrong / len(truth),
        "hamming_loss": wrong / len(truth),
        # A label that is there but never predicted counts as 0, or the average would hide it.
        "precision": true_yes / max(1, true_yes + false_yes) if true_yes or wrong else None,
        "recall": true_yes / (true_yes + false_no) if truth.any() else None,
        "f1": 2 * true_yes / (2 * true_yes + wrong) if true_yes or wrong else None,
        **(_agreement(np.array(counts)) if has_both else {"mcc": None, "kappa": None}),
        "roc_auc": float(metrics.roc_auc_score(truth, scores)) if has_both else None,
        "average_precision": (
            float(metrics.average_precision_score(truth, scores)) if truth.any() else None
        ),
        "calibration_error": float(np.abs(said - found) @ weights),
    }


def _agreement(counts: NDArray[np.intp]) -> Figures:
    """From a confusion matrix, each cell being one weighted row."""
    truth, predicted = np.indices(counts.shape).reshape(2, -1)
    with warnings.catch_warnings(action="ignore"):
        mcc = metrics.matthews_corrcoef(truth, predicted, sample_weight=counts.ravel())
        kappa = metrics.cohen_kappa_score(truth, predicted, sample_weight=counts.ravel())
    return {"mcc": float(mcc), "kappa": None if np.isnan(kappa) else float(kappa)}


def _counts(truth: NDArray[Any], predicted: NDArray[Any], classes: int) -> list[list[int]]:
    cells = np.bincount(classes * truth + predicted, minlength=classes**2)
    matrix: list[list[int]] = cells.reshape(classes, classes).tolist()
    return matrix
