"""Sets an exported module's calibration, thresholds and screen cut-offs from validation rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tidegate.policy import Thresholds
from tidegate_training.data.corpus import Corpus
from tidegate_training.export.cascade import BAND
from tidegate_training.export.script import run
from tidegate_training.fit import masked_loss
from tidegate_training.recipe import Recipe
from tidegate_training.reports.thresholds import lowest_precise

FEWEST_ROWS = 10
"""With fewer validation rows of either class, a label keeps its defaults."""
_FLAGS_ABOVE = 0.59
_UNMEASURED_FLAG = 0.9
_HIGHEST_CUTOFF = -1.5
_LOWEST_CUTOFF = -12.0
_CUTOFF_STEP = 0.05
# Validation holds few examples of a rare label, so each starts low enough to pass on this share.
_SPARE_SHARE = 0.02


def calibrate(
    module: Any, validation: Corpus, recipe: Recipe, inherited: Mapping[str, Thresholds]
) -> dict[str, Thresholds]:
    """Adjust `module` in place, and return each label's default thresholds."""
    targets = torch.from_numpy(validation.targets).clone()
    measured = torch.minimum((targets >= 0.5).sum(0), (targets < 0.5).sum(0)) >= FEWEST_ROWS
    targets[:, ~measured] = torch.nan
    scores = _fit_lines(module.hybrid, validation, targets).sigmoid()
    thresholds = {}
    for column, label in enumerate(recipe.labels):
        flag = _UNMEASURED_FLAG
        if measured[column]:
            precision = recipe.thresholds.flag_precision
            flag = lowest_precise(
                scores[:, column].numpy(), validation.targets[:, column], precision, _FLAGS_ABOVE
            )
        thresholds[label] = Thresholds(
            review=recipe.thresholds.review_score, flag=flag, severity=recipe.severity.get(label, 1)
        )
        if label in inherited and not measured[column]:
            thresholds[label] = inherited[label]
    if recipe.screen:
        logits = _fit_lines(module.screen, validation, scores).numpy()
        flagged = scores.numpy() >= [limits.flag for limits in thresholds.values()]
        cutoffs = screen_cutoffs(logits, flagged, recipe.screen.recall_loss)
        module.cutoffs.copy_(torch.from_numpy(cutoffs))
    return thresholds


def _fit_lines(network: Any, validation: Corpus, targets: Tensor) -> Tensor:
    """Platt scaling, held near the identity where rows are few. Returns the calibrated logits."""
    logits = run(network, validation.windows)
    line = torch.zeros(2, targets.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([line], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = masked_loss(logits * line[0].exp() + line[1], targets) + line.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    network.slope.copy_(line[0].detach().exp())
    network.intercept.copy_(line[1].detach())
    calibrated: Tensor = logits * network.slope + network.intercept
    return calibrated


def screen_cutoffs(
    logits: NDArray[np.float32], flagged: NDArray[np.bool_], loss: float
) -> NDArray[np.float64]:
    """High cut-offs that still pass on all but `loss` of the hybrid's flags on every label.

    A row passes when any label clears its cut-off and the band above it. All cut-offs fall
    together, and each stops once its label is safe. With no flags to go by, everything passes.
    """
    calm = logits[~flagged.any(1)] if not flagged.any(1).all() else logits
    cutoffs = np.minimum(np.quantile(calm, 1 - _SPARE_SHARE, axis=0), _HIGHEST_CUTOFF)
    # A label with few flags of its own is held to everyone's.
    flagged = np.where(flagged.sum(0) >= FEWEST_ROWS, flagged, flagged.any(1, keepdims=True))
    for _ in range(round((_HIGHEST_CUTOFF - _LOWEST_CUTOFF) / _CUTOFF_STEP)):
        settled = ((logits - cutoffs).max(1) < BAND)[:, None]
        unsafe = ((flagged & settled).sum(0) > loss * flagged.sum(0)) | (
            flagged.sum(0) < FEWEST_ROWS
        )
        cutoffs[unsafe] -= _CUTOFF_STEP
    return np.asarray(cutoffs, np.float64)
