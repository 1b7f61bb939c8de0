"""What a manifest keeps of its training, for `evaluate` and for runs that continue from it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tidegate_training.checkpoint import Progress
from tidegate_training.recipe import Recipe

_POINTS_IN_A_ROUND = 40


def training_record(
    recipe: Recipe,
    shapes: dict[str, Any],
    fits: Mapping[str, Sequence[Progress]],
    seconds: float,
) -> dict[str, Any]:
    return {
        "task": recipe.task,
        "harmless": recipe.harmless,
        "class_column": next((source.classes for source in recipe.data if source.classes), None),
        "seconds": round(seconds, 1),
        "validation_loss": None,
        "curves": {name: _curves(rounds) for name, rounds in fits.items()},
        "shapes": shapes,
    }


def _curves(rounds: Sequence[Progress]) -> dict[str, dict[int, float]]:
    """The loss by step. Rounds follow one another."""
    curves: dict[str, dict[int, float]] = {"training": {}, "validation": {}}
    before = 0
    for fit in rounds:
        stretch = max(1, -(-len(fit.losses) // _POINTS_IN_A_ROUND))
        for start in range(0, len(fit.losses), stretch):
            losses = fit.losses[start : start + stretch]
            curves["training"][before + start + len(losses)] = round(float(np.mean(losses)), 4)
        curves["validation"] |= {before + step: loss for step, loss in fit.validation}
        before += fit.done
    return curves
