"""Chooses the thresholds that catch the most abuse within a budget of reviews."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tidegate.policy import NEVER, Policy, Thresholds
from tidegate_training.reports.scored_file import LabelledFile, Scores

FEWEST_ROWS = 10
"""With fewer rows of either class, a label keeps its thresholds."""
# One lucky flag has a precision of 1.
_FEWEST_FLAGS = 5
_EVEN_ODDS = 0.49


@dataclass(frozen=True)
class Request:
    review_share: float
    precision: float
    screen_ceiling: float


@dataclass(frozen=True)
class Choice:
    policy: Policy
    kept: list[str]
    """The labels that the file judges, but that keep their thresholds."""
    unmet: list[str]
    """Each part of the request that cannot be met, in words."""


def lowest_precise(
    scores: NDArray[np.floating], truth: NDArray[np.floating], precision: float, above: float
) -> float:
    """The lowest threshold over `above` whose flags are right often enough, or `NEVER`."""
    known = ~np.isnan(truth)
    for threshold in _steps(above):
        right = truth[known & (scores >= threshold)] >= 0.5
        if len(right) >= _FEWEST_FLAGS and right.mean() >= precision:
            return threshold
    return NEVER


def choose(
    start: Policy, labelled: LabelledFile, scores: Scores, traffic: Scores, request: Request
) -> Choice:
    """Labels with too little evidence in the file keep the thresholds of `start`.

    Flags come first, as low as the precision allows. The budget, measured on `traffic`, then gives
    labels their usual review thresholds back, the most severe first. What is left of it goes, step
    by step, where it catches the most abuse for each review.
    """
    tuned = [
        label
        for label, truth in labelled.truth.items()
        if min((truth == 1).sum(), (truth == 0).sum()) >= FEWEST_ROWS
        and start.labels[label].review < NEVER
    ]
    policy = _with_flags(start, tuned, labelled, scores, request)
    unmet = [
        f"no threshold flags {label} with a precision of {request.precision} "
        f"(on {_FEWEST_FLAGS} flags or more), so it is never flagged"
        for label in tuned
        if start.labels[label].flag < policy.labels[label].flag == NEVER
    ]
    budget = request.review_share * len(traffic.actions)
    for label in sorted(tuned, key=lambda label: -start.labels[label].severity):
        first = _without_reviews_below(policy, start.labels[label].severity)
        steps = _affordable(first, [label], traffic, budget, request)[label]
        if usual := [step for step in steps if step >= start.labels[label].review]:
            policy = _with(policy, label, review=min(usual))

    abusive = labelled.abusive(tuned) == 1
    while tuned:
        unseen = abusive & ~np.logical_or(*scores.under(policy))
        moves = [
            (start.labels[label].severity * gain / (steps[step] + 1), step, label)
            for label, steps in _affordable(policy, tuned, traffic, budget, request).items()
            for step, gain in _at_least(scores.by_label[label][unseen], list(steps)).items()
            if gain
        ]
        if not moves:
            break
        _, step, label = max(moves)
        policy = _with(policy, label, review=step)
    if (reviewed := traffic.under(policy)[1]).sum() > budget:
        unmet.append(
            f"{reviewed.mean():.1%} of comments go to review through rules, severe labels and "
            f"kept thresholds, which is over the budget of {request.review_share:.1%}"
        )
    return Choice(policy, [label for label in labelled.truth if label not in tuned], unmet)


def _without_reviews_below(policy: Policy, severity: int) -> Policy:
    """A milder label that the file does not judge must not take a severe one's budget."""
    for label, limits in policy.labels.items():
        if limits.severity < severity:
            policy = _with(policy, label, review=limits.flag)
    return policy


def _affordable(
    policy: Policy, labels: list[str], traffic: Scores, budget: float, request: Request
) -> dict[str, dict[float, int]]:
    """For each label, the lower review thresholds that fit the budget, and the reviews they add."""
    flagged, reviewed = traffic.under(policy)
    free, spare = ~(flagged | reviewed), max(0, budget - reviewed.sum())
    found = {}
    for label in labels:
        steps = [s for s in _steps(request.screen_ceiling) if s < policy.labels[label].review]
        costs = _at_least(traffic.by_label[label][free], steps)
        found[label] = {step: cost for step, cost in costs.items() if cost <= spare}
    return found


def _with_flags(
    start: Policy, tuned: list[str], labelled: LabelledFile, scores: Scores, request: Request
) -> Policy:
    """Labels share their right flags but not their wrong ones, so each may need more than asked."""
    abusive = labelled.abusive(tuned)
    for precision in np.linspace(request.precision, 1, 11):
        policy, flagged = start, np.zeros(len(abusive), bool)
        for label in tuned:
            score, flag = scores.by_label[label], start.labels[label].flag
            if flag < NEVER:  # A label that is never flagged is so on purpose.
                flag = _flag_threshold(score, labelled.truth[label], precision, flag)
            policy = _with(policy, label, review=flag, flag=flag)
            flagged |= score >= flag
        judged = abusive[flagged & ~np.isnan(abusive)]
        if not len(judged) or judged.mean() >= request.precision:
            break
    return policy


def _flag_threshold(
    scores: NDArray[np.float64], truth: NDArray[np.float64], precision: float, usual: float
) -> float:
    """Below the usual one only as far as that flags more abuse, and never below even odds."""
    lowest = lowest_precise(scores, truth, precision, _EVEN_ODDS)
    gained = scores[(truth == 1) & (scores >= lowest)].min(initial=usual)
    return max([lowest, *(step for step in _steps(lowest) if step <= gained)])


def _steps(above: float) -> list[float]:
    fine = [step / 100 for step in range(1, 100)] + [0.995, 0.998]
    return [step for step in fine if step > above]


def _at_least(scores: NDArray[np.float64], steps: list[float]) -> dict[float, int]:
    counts = len(scores) - np.searchsorted(np.sort(scores), steps)
    return dict(zip(steps, counts.tolist(), strict=True))


def _with(policy: Policy, label: str, **changes: float) -> Policy:
    limits = Thresholds.model_validate(policy.labels[label].model_dump() | changes)
    return policy.replace(labels=policy.labels | {label: limits})
