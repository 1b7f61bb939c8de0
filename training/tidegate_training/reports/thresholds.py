"""Chooses the thresholds that catch the most abuse within a budget of reviews."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tidegate.policy import NEVER, Policy, Thresholds
from tidegate_training.reports.outcomes import Mask
from tidegate_training.reports.scored_file import LabelledFile, Scores

# One lucky flag has a precision of 1.
_FEWEST_FLAGS = 5


@dataclass(frozen=True)
class Request:
    review_share: float
    precision: float
    screen_ceiling: float


@dataclass(frozen=True)
class Choice:
    policy: Policy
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


def apply(policy: Policy, scores: Scores) -> tuple[Mask, Mask]:
    """`Policy.decide` for a whole file at once: which rows are flagged, and which reviewed."""
    limits = policy.labels.items()
    flagged = np.logical_or.reduce([scores.by_label[name] >= t.flag for name, t in limits])
    seen = np.logical_or.reduce([scores.by_label[name] >= t.review for name, t in limits])
    return flagged, (seen | (scores.partly_known & policy.review_unscored)) & ~flagged


def choose(
    start: Policy, labelled: LabelledFile, scores: Scores, traffic: Scores, request: Request
) -> Choice:
    """Labels that the file does not judge keep the thresholds of `start`.

    Flags come first, as low as the precision allows. Review thresholds then come down from them,
    always by the step that catches the most abuse for each review that it costs on `traffic`.
    """
    tuned = [label for label, truth in labelled.truth.items() if (truth == 1).any()]
    policy = _with_flags(start, tuned, labelled, scores, request)
    budget = request.review_share * len(traffic.actions)
    unmet = []
    for label in tuned:
        if policy.labels[label].flag == NEVER:
            unmet.append(
                f"no threshold flags {label} with a precision of {request.precision} "
                f"(on {_FEWEST_FLAGS} flags or more), so it is never flagged"
            )
            # What was a flag should at least reach a person, if the budget has room.
            fallback = _with(policy, label, review=start.labels[label].flag)
            if apply(fallback, traffic)[1].sum() <= budget:
                policy = fallback

    abusive = labelled.abusive() == 1
    while True:
        unseen = abusive & ~np.logical_or(*apply(policy, scores))
        flagged, reviewed = apply(policy, traffic)
        free, spare = ~(flagged | reviewed), budget - reviewed.sum()
        moves = []
        for label in tuned:
            steps = [s for s in _steps(request.screen_ceiling) if s < policy.labels[label].review]
            gains = _at_least(scores.by_label[label][unseen], steps)
            costs = _at_least(traffic.by_label[label][free], steps)
            moves += [
                (gain / (cost + 1), step, label)
                for step, gain, cost in zip(steps, gains, costs, strict=True)
                if gain and cost <= spare
            ]
        if not moves:
            break
        _, step, label = max(moves)
        policy = _with(policy, label, review=step)
    if spare < 0:
        unmet.append(
            f"{reviewed.mean():.1%} of comments go to review through the labels that the file does "
            f"not judge, which is over the budget of {request.review_share:.1%}"
        )
    return Choice(policy, unmet)


def _with_flags(
    start: Policy, tuned: list[str], labelled: LabelledFile, scores: Scores, request: Request
) -> Policy:
    """Labels share their right flags but not their wrong ones, so each may need more than asked."""
    abusive = labelled.abusive()
    for precision in np.linspace(request.precision, 1, 11):
        policy, flagged = start, np.zeros(len(abusive), bool)
        for label in tuned:
            score = scores.by_label[label]
            flag = lowest_precise(score, labelled.truth[label], precision, request.screen_ceiling)
            policy = _with(policy, label, review=flag, flag=flag)
            flagged |= score >= flag
        judged = abusive[flagged & ~np.isnan(abusive)]
        if not len(judged) or judged.mean() >= request.precision:
            break
    return policy


def _steps(above: float) -> list[float]:
    fine = [step / 100 for step in range(1, 100)] + [0.995, 0.998]
    return [step for step in fine if step > above]


def _at_least(scores: NDArray[np.float64], steps: list[float]) -> list[int]:
    return list(len(scores) - np.searchsorted(np.sort(scores), steps))


def _with(policy: Policy, label: str, **changes: float) -> Policy:
    limits = Thresholds.model_validate(policy.labels[label].model_dump() | changes)
    return Policy(labels=policy.labels | {label: limits}, review_unscored=policy.review_unscored)
