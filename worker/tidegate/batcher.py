"""Merges the comments of many callers into batches, for the stream, the backfill and HTTP."""

import string
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import accumulate
from typing import Any, Self

from tidegate.comment import Comment
from tidegate.errors import BadRecordError, OutageError
from tidegate.moderator import Moderator
from tidegate.outages import Pause, Score, give_up, score_with_retries
from tidegate.verdict import Verdict

MAX_COMMENT_WORK = 300

_THREADS = 2  # One reads its batch while the model scores the other's.
_LEAST_BATCH_WORK = 64
_MOST_BATCH_WORK = 8192
_LONGEST_COUNTED = 2500
# Every byte but ASCII punctuation and those that start a symbol or an emoji in UTF-8.
_WORD_BYTES = bytes(set(range(256)) - {*string.punctuation.encode(), 0xE2, 0xF0})


def work_of(comment: Comment) -> float:
    """A quick guess at a comment's cost, in milliseconds of one core: 1 to `MAX_COMMENT_WORK`.

    A short comment counts at its usual cost and a long one at its worst. Symbols count extra,
    because each is a token or several.
    """
    raw = comment.text[:_LONGEST_COUNTED].encode("utf-8", "replace")
    size = len(raw) + 6 * len(raw.translate(None, _WORD_BYTES))
    return min(1 + (size / 130) ** 2, MAX_COMMENT_WORK)


class _Request:
    """The comments of one call to `submit`. The first `taken` of them are in batches."""

    def __init__(self, comments: Sequence[Comment], works: Sequence[float]) -> None:
        self.comments = comments
        self.future: Future[list[Any]] = Future()
        self.taken = 0
        self._work_before = [0.0, *accumulate(works)]
        self._outcomes: dict[int, list[Any]] = {}

    def work_left(self) -> float:
        return self._work_before[-1] - self._work_before[self.taken]

    def take(self, room: float, at_least: int = 0) -> tuple[slice, float]:
        """The next comments that fit in `room`, and their work."""
        start, before = self.taken, self._work_before
        self.taken = max(start + at_least, bisect_right(before, before[start] + room) - 1)
        return slice(start, self.taken), before[self.taken] - before[start]

    def record(self, part: slice, outcomes: list[Any]) -> list[Any] | None:
        """All of the outcomes in order, once these were the last to come."""
        self._outcomes[part.start] = outcomes
        if sum(map(len, self._outcomes.values())) < len(self.comments):
            return None
        return [outcome for start in sorted(self._outcomes) for outcome in self._outcomes[start]]


class Batcher[Result = Verdict]:
    """Scores comments on threads of its own. Safe to share between threads.

    A batch starts as soon as a thread is free, with whatever is waiting. Half of it goes to the
    oldest request and half to the smallest ones, so a cheap request passes costly ones and none
    starves. Batches start small, and grow only while they take under `batch_seconds`.

    In an outage `pause` is called: it waits, or raises to fail the batch's requests.
    `score` is for a caller that wants more from the moderator than a verdict for each comment.
    `on_batch` is told the size and the seconds of each batch that was scored.
    """

    def __init__(
        self,
        moderator: Moderator,
        pause: Pause = give_up,
        *,
        score: Score[Result] | None = None,
        batch_seconds: float = 0.8,
        on_batch: Callable[[int, float], None] = lambda size, seconds: None,
    ) -> None:
        self._moderator = moderator
        self._score: Score[Any] = score or (lambda comments: moderator.submit(comments)())
        self._pause = pause
        self._batch_seconds = batch_seconds
        self._on_batch = on_batch
        self._changed = threading.Condition()
        self._waiting: list[_Request] = []
        self._limit: float = _LEAST_BATCH_WORK
        self._scored_at = 0.0
        self._closed = False
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(_THREADS)]
        for thread in self._threads:
            thread.start()

    def submit(
        self, comments: Sequence[Comment], works: Sequence[float] | None = None
    ) -> Future[list[Result | BadRecordError]]:
        """Queue comments without blocking. Give `works` if you have the `work_of` each already.

        The result is in their order: a verdict, or a `BadRecordError` for one that breaks the
        model. The future fails with whatever `pause` raises, or with `TidegateError` if the engine
        and the model do not fit. Cancelling it drops the comments that are not in a batch yet.
        """
        request = _Request(comments, works or list(map(work_of, comments)))
        with self._changed:
            if self._closed:
                raise RuntimeError("the batcher is closed")
            if comments:
                self._waiting.append(request)
                self._changed.notify()
            else:
                request.future.set_result([])
        return request.future

    def close(self) -> None:
        """Cancel the requests that wait. Blocks up to a second for the batches under way."""
        with self._changed:
            self._closed = True
            waiting, self._waiting = self._waiting, []
            self._changed.notify_all()
        for request in waiting:
            request.future.cancel()
        # A daemon thread that is inside a native library when Python exits can abort the process.
        for thread in self._threads:
            thread.join(1 / _THREADS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        while not self._closed:
            self._score_batch(*self._next_batch())

    def _next_batch(self) -> tuple[list[tuple[_Request, slice]], float]:
        """Blocks until a request waits. Returns parts of requests, and their work in all."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            if time.monotonic() - self._scored_at > self._batch_seconds:
                self._limit = _LEAST_BATCH_WORK  # What came before says little about these.
            waiting = [request for request in self._waiting if not request.future.done()]
            parts, work = [], 0.0
            if waiting:
                part, work = waiting[0].take(self._limit / 2, at_least=1)
                parts.append((waiting[0], part))
            most = max(self._limit, work + self._limit / 2)
            for request in sorted(waiting, key=_Request.work_left):
                part, more = request.take(max(0.0, most - work))
                if more:
                    parts.append((request, part))
                    work += more
            self._waiting = [request for request in waiting if request.work_left()]
            if self._waiting:
                self._changed.notify()
            return parts, work

    def _score_batch(self, parts: list[tuple[_Request, slice]], work: float) -> None:
        if not parts:
            return
        comments = [comment for request, part in parts for comment in request.comments[part]]
        started = time.monotonic()
        try:
            outcomes = score_with_retries(
                self._moderator, self._score, comments, self._pause_unless_closed
            )
            seconds = time.monotonic() - started
            self._on_batch(len(comments), seconds)
        except BaseException as error:
            for request, _ in parts:
                with suppress(InvalidStateError):  # It was cancelled, or has failed already.
                    request.future.set_exception(error)
            return
        self._resize(work, seconds)
        end = 0
        for request, part in parts:
            start, end = end, end + part.stop - part.start
            with self._changed:
                whole = request.record(part, outcomes[start:end])
            if whole:
                with suppress(InvalidStateError):
                    request.future.set_result(whole)

    def _resize(self, work: float, seconds: float) -> None:
        """Follow the work that recent batches really held, so that a flood meets a small limit."""
        with self._changed:
            self._scored_at = time.monotonic()
            limit = min(max(2 * work, self._limit / 2), 2 * self._limit, _MOST_BATCH_WORK)
            if seconds > self._batch_seconds / 2:
                limit = min(limit, work * self._batch_seconds / seconds)
            self._limit = max(limit, _LEAST_BATCH_WORK)

    def _pause_unless_closed(self, error: OutageError, failures: int) -> None:
        (give_up if self._closed else self._pause)(error, failures)
