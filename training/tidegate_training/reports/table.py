"""One table for a whole experiment: a row for each model, with its folds averaged."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Any

from tidegate_training.reports.metrics import mean

_Paths = dict[str, tuple[str, ...]]
_COLUMNS: _Paths = {
    "accuracy": ("micro", "accuracy"),
    "exact match": ("exact_match",),
    "micro F1": ("micro", "f1"),
    "macro F1": ("macro", "f1"),
    "macro MCC": ("macro", "mcc"),
    "macro AUC": ("macro", "roc_auc"),
}
# Where a row has one label or one class, the others only repeat these.
_COLUMNS_OF: dict[str, _Paths] = {
    "multilabel": _COLUMNS,
    "multiclass": {
        "accuracy": ("exact_match",),
        **{name: path for name, path in _COLUMNS.items() if name.startswith("macro")},
    },
    "binary": {
        **{
            name: ("micro", name.lower())
            for name in ("accuracy", "precision", "recall", "F1", "MCC")
        },
        "AUC": ("micro", "roc_auc"),
    },
}


@dataclass(frozen=True)
class Result:
    model: str
    settings: dict[str, str]
    folds: list[dict[str, Any]]
    """The figures of each fold's evaluation."""


def markdown(results: Sequence[Result], task: str) -> str:
    """In percent, with the standard deviation where there are folds. Times are a fold's."""
    keys = list(dict.fromkeys(key for result in results for key in result.settings))
    columns = _COLUMNS_OF[task]
    rows = [["model", *keys, *columns, "fit, s", "predict, s"]]
    for result in results:
        cells = [result.model, *(result.settings.get(key, "") for key in keys)]
        cells += [_percent([_at(fold, path) for fold in result.folds]) for path in columns.values()]
        for name in ("training_seconds", "prediction_seconds"):
            cells.append(f"{mean([fold[name] for fold in result.folds]):.1f}")
        rows.append(cells)
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |\n" for row in rows)


def _at(figures: Any, path: Sequence[str]) -> Any:
    return _at(figures[path[0]], path[1:]) if path else figures


def _percent(figures: Sequence[float | None]) -> str:
    given = [100 * figure for figure in figures if figure is not None]
    if not given:
        return "-"
    return f"{mean(given):.2f}" + (f" ± {stdev(given):.2f}" if len(given) > 1 else "")
