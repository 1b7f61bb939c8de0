"""An outage pauses: it never becomes a verdict, a dead letter or a skipped record."""

import random
from collections.abc import Callable, Sequence

from tidegate.comment import Comment
from tidegate.errors import BadRecordError, OutageError, ScoringError, TidegateError
from tidegate.moderator import Moderator

type Score[Result] = Callable[[Sequence[Comment]], Sequence[Result]]
"""Gives a result for each comment, in order. Raises as `Moderator.moderate` does."""
Pause = Callable[[OutageError, int], None]
"""Told the error and how many came before it. Waits for the next try, or raises to give up."""

_TRIALS = 10


def backoff(failures: int) -> float:
    """Seconds to wait."""
    return min(2.0, 0.1 * 2.0 ** min(failures, 5))


def give_up(error: OutageError, _: int) -> None:
    """The `Pause` of a caller that would sooner fail than wait."""
    raise error


def persist[Result](attempt: Callable[[], Result], pause: Pause) -> Result:
    """Repeat `attempt` for as long as it raises `OutageError` and `pause` returns."""
    failures = 0
    while True:
        try:
            return attempt()
        except OutageError as error:
            pause(error, failures)
            failures += 1


def score_with_retries[Result](
    moderator: Moderator, score: Score[Result], comments: Sequence[Comment], pause: Pause
) -> list[Result | BadRecordError]:
    """Each comment's outcome, in order. Blocks through outages for as long as `pause` allows.

    A batch that fails is halved until the comments that cause it are alone.
    """

    def retry(part: Sequence[Comment]) -> list[Result | BadRecordError]:
        if len(part) == 1:
            return [persist(lambda: _score_or_blame(moderator, score, part[0]), pause)]
        try:
            return persist(lambda: verify_and_score(part), pause)
        except ScoringError:
            return retry(part[: len(part) // 2]) + retry(part[len(part) // 2 :])

    def verify_and_score(part: Sequence[Comment]) -> list[Result | BadRecordError]:
        moderator.verify()
        return _attempt(score, part)

    try:
        return _attempt(score, comments)
    except OutageError as error:
        pause(error, 0)
    except ScoringError:
        pass
    return retry(comments)


def _attempt[Result](
    score: Score[Result], comments: Sequence[Comment]
) -> list[Result | BadRecordError]:
    try:
        return list(score(comments))
    except TidegateError:
        raise
    except Exception as error:
        # A text that trips a library must not stop all the others. The message might quote it.
        raise ScoringError(f"scoring raised {type(error).__name__}") from error


def _score_or_blame[Result](
    moderator: Moderator, score: Score[Result], comment: Comment
) -> Result | BadRecordError:
    """Blames the comment only if it fails every trial while the probes pass every one.

    The trials are shuffled, because a load balancer may deal alternate requests to a broken
    replica. A fault that ignores the comment then picks out just its trials once in 184,756 times.
    """
    moderator.verify()
    for is_probe in random.sample([True, False], 2 * _TRIALS, counts=[_TRIALS, _TRIALS]):
        if is_probe:
            moderator.verify()
            continue
        try:
            return _attempt(score, [comment])[0]
        except ScoringError:
            continue
    try:
        score([Comment("probe", moderator.model.manifest.probes[0].text)])  # A bug raises here too.
    except ScoringError as error:
        raise OutageError(str(error)) from None
    return BadRecordError("model_error", "the model fails on this comment")
