"""Sets an exported module's calibration and its cut-offs from validation rows."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logit
from torch import Tensor

from tidegate.model.engines.local import load_fastest
from tidegate.text.reader import Reading
from tidegate_training.export.cascade import BAND, SCREEN_CEILING
from tidegate_training.export.script import serialize
from tidegate_training.models.classifier import run
from tidegate_training.models.early_exit import EXIT_BAND, NO_EXIT
from tidegate_training.models.tasks import TASKS, Task
from tidegate_training.recipe import Recipe
from tidegate_training.reports.thresholds import FEWEST_ROWS

_THRESHOLDS = (SCREEN_CEILING, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7)
# The exit's own scores are served as they are, so below this it protects only default thresholds.
_LOWEST_FOR_THE_EXIT = 0.25
_LOWEST_CUTOFF = -12.0
_CUTOFF_STEP = 0.05
# Validation holds few examples of a rare label, so each starts low enough to pass on this share.
_SPARE_SHARE = 0.01


@dataclass(frozen=True)
class _Windows:
    tokens: list[list[int]]
    spelling: Tensor
    """The n-grams' logits, or zeros."""
    task: Task

    def parts(self, network: Any, line: Tensor) -> Tensor:
        """For each window, what the three rows of the network's `line` multiply."""
        start = line.clone()
        line.copy_(torch.eye(3)[:, :1])
        own = run(network, self.tokens)
        line.copy_(start)
        if self.spelling.any() and not start[1].any():
            line[:2] = 0.5
        return torch.stack([own, self.spelling, torch.ones_like(own)], 1)

    def imitate(self, network: Any, line: Tensor, scores: Tensor) -> NDArray[np.float32]:
        """Fit the line to another network's scores, and return the calibrated logits."""
        parts = self.parts(network, line)
        _fit_line(line, parts, scores, self.task, torch.ones(scores.shape[1]))
        logits: NDArray[np.float32] = self.task((parts * line.cpu()).sum(1)).numpy()
        return logits


def measured(targets: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The labels that have enough rows of both classes."""
    enough: NDArray[np.bool_] = (
        np.minimum((targets >= 0.5).sum(0), (targets < 0.5).sum(0)) >= FEWEST_ROWS
    )
    return enough


def calibrate(
    module: Any, readings: Sequence[Reading], targets: NDArray[np.float32], recipe: Recipe
) -> float:
    """Adjust `module` in place, and return a row's loss. A comment counts by its worst window."""
    # What makes a network fast here would tie its file to this machine.
    quick = load_fastest(io.BytesIO(serialize(module)))
    loss = _calibrate(quick, readings, targets, recipe)
    for name, values in quick.named_buffers():
        if name.endswith(("line", "cutoffs")):
            dict(module.named_buffers())[name].copy_(values)
    return loss


def _calibrate(
    module: Any, readings: Sequence[Reading], targets: NDArray[np.float32], recipe: Recipe
) -> float:
    hybrid, task = module.hybrid, TASKS[recipe.task]
    tokens = [window for reading in readings for window in reading.windows]
    counts = np.array([len(reading.windows) for reading in readings])
    spelling = torch.zeros(len(tokens), len(recipe.labels))
    windows = _Windows(tokens, run(hybrid.ngrams, tokens) if hybrid.ngrams else spelling, task)
    has_exit = hasattr(hybrid, "exit_cutoffs")
    if has_exit:
        hybrid.exit_cutoffs.fill_(NO_EXIT)

    parts, truth = windows.parts(hybrid, hybrid.line), torch.from_numpy(targets[counts > 0])
    line = hybrid.line.cpu()
    worst = torch.stack(
        [
            own.gather(0, (own * line).sum(1, keepdim=True).argmax(0).expand(1, 3, -1))[0]
            for own in parts.split(counts[counts > 0].tolist())
        ]
    )
    _fit_line(line, worst, truth, task, torch.from_numpy(measured(targets)))
    loss = round(task.loss((worst * line).sum(1), truth).item() / len(truth), 5)
    odds = torch.tensor([recipe.thresholds.odds.get(label, 1.0) for label in recipe.labels])
    line.mul_(recipe.thresholds.sharpness)[2] += odds.log()
    hybrid.line.copy_(line)
    scores = task((parts * line).sum(1)).sigmoid()

    if has_exit:
        hybrid.exit_cutoffs.fill_(-NO_EXIT)
        logits = windows.imitate(hybrid, hybrid.exit_line, scores)
        stated = recipe.thresholds.labels
        reviews = [stated[label].review if label in stated else 1 for label in recipe.labels]
        lowest, share = np.minimum(reviews, _LOWEST_FOR_THE_EXIT), recipe.hybrid.exit_recall_loss
        found = cutoffs(logits, scores.numpy(), lowest, share, EXIT_BAND)
        hybrid.exit_cutoffs.copy_(torch.from_numpy(found))
    if recipe.screen:
        logits = windows.imitate(module.screen, module.screen.line, scores)
        lowest = np.full(len(recipe.labels), SCREEN_CEILING)
        found = cutoffs(logits, scores.numpy(), lowest, recipe.screen.recall_loss, BAND)
        module.cutoffs.copy_(torch.from_numpy(found))
    return loss


def _fit_line(line: Tensor, parts: Tensor, targets: Tensor, task: Task, free: Tensor) -> None:
    """Platt scaling of the labels that are `free`, which also weighs the n-grams.

    The line is held near its start where rows are few.
    """
    start = line.cpu()
    change = torch.zeros_like(start, requires_grad=True)
    optimizer = torch.optim.LBFGS([change], max_iter=200, line_search_fn="strong_wolfe")

    def changed() -> Tensor:
        moved = change * free
        return torch.cat([start[:2] * moved[:2].exp(), start[2:] + moved[2:]])

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = task.loss((parts * changed()).sum(1), targets) + change.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    line.copy_(changed().detach())


def cutoffs(
    logits: NDArray[np.float32],
    scores: NDArray[np.float32],
    lowest: NDArray[np.float64],
    loss: float,
    band: float,
) -> NDArray[np.float64]:
    """High cut-offs for a quick network's `logits` that still pass on what a slow one `scores`.

    For every label, and every threshold from its `lowest`, at most `loss` of the slow one's hits
    are held back. A row is passed on when any label clears its cut-off and the band above it. All
    cut-offs fall together, and each stops once its label is safe. With no hits to go by, everything
    is passed on.
    """
    hits = scores[:, None, :] >= np.maximum(np.array(_THRESHOLDS)[:, None], lowest)
    highest = logit(lowest) - band
    calm = ~hits.any((1, 2))
    found = np.minimum(
        np.quantile(logits[calm] if calm.any() else logits, 1 - _SPARE_SHARE, 0), highest
    )
    # A label with few hits of its own is held to everyone's.
    hits = np.where(hits.sum(0) >= FEWEST_ROWS, hits, hits.any(2, keepdims=True))[~calm]
    logits, counts = logits[~calm], hits.sum(0)
    for _ in range(round((highest.max() - _LOWEST_CUTOFF) / _CUTOFF_STEP)):
        held_back = hits[(logits - found).max(1) < band].sum(0)
        found[(held_back > loss * counts).any(0) | (counts[0] < FEWEST_ROWS)] -= _CUTOFF_STEP
    return np.asarray(found, np.float64)
