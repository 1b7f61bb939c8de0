"""An outage pauses: it never becomes a verdict, a dead letter or a skipped record."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tidegate.comment import Comment
from tidegate.errors import BadRecordError, OutageError, ScoringError
from tidegate.moderator import Moderator
from tidegate.verdict import Verdict

Result = TypeVar("Result")
Pause = Callable[[OutageError, int], None]
"""Told the error and how many came before it. Waits for the next try, or raises to give up."""


def backoff(failures: int) -> float:
    """Seconds to wait."""
    return min(2.0, 0.1 * 2.0 ** min(failures, 5))


def persist(attempt: Callable[[], Result], pause: Pause) -> Result:
    failures = 0
    while True:
        try:
            return attempt()
        except OutageError as error:
            pause(error, failures)
            failures += 1


def settle(
    moderator: Moderator,
    comments: Sequence[Comment],
    finish: Callable[[], list[Verdict]],
    pause: Pause,
) -> Sequence[Verdict | BadRecordError]:
    """The outcome of each submitted comment, through outages and rows that break the model."""
    try:
        return finish()
    except (OutageError, ScoringError):
        return persist(lambda: _retry(moderator, comments), pause)


def _retry(moderator: Moderator, comments: Sequence[Comment]) -> list[Verdict | BadRecordError]:
    # The fault may be another request's row, so a comment is blamed only after it has failed alone
    # three times, while the probes passed before and after.
    for _ in range(3 if len(comments) == 1 else 1):
        moderator.verify()
        try:
            return list(moderator.submit(comments)())
        except ScoringError:
            continue
    if len(comments) == 1:
        moderator.verify()
        return [BadRecordError("model_error", "the model fails on this comment")]
    half = len(comments) // 2
    return _retry(moderator, comments[:half]) + _retry(moderator, comments[half:])
