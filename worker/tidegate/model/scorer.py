"""From readings to assessments. It knows one model, and no policy."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate.assessment import PARTLY_READ, Assessment, Tier
from tidegate.errors import OutageError, ScoringError
from tidegate.model.closer_look import CloserLook
from tidegate.model.engines import Engine, Scored
from tidegate.model.manifest import Manifest
from tidegate.text.passages import Span
from tidegate.text.reader import HYBRID_TOKENS, Reader, Reading
from tidegate.text.windows import bucket

TOLERANCE = 0.02
"""How far a score may move with batch-mates, padding or the engine."""

_SMALLEST_ROUND_TOKENS = 128
_BATCH_TOKENS = 4096
_TIERS: list[Tier | None] = ["screen", "hybrid", None]

_Started = list[tuple[NDArray[np.intp], Future[Scored]]]


class _Read(NamedTuple):
    """A row for each window. A tier of -1 marks one that was left unread."""

    owners: NDArray[np.intp]
    spans: list[Span]
    scores: NDArray[np.float64]
    tiers: NDArray[np.int_]


class Scorer:
    def __init__(self, manifest: Manifest, reader: Reader, engine: Engine) -> None:
        self._manifest = manifest
        self._closer_look = CloserLook(manifest, reader)
        self._engine = engine

    def submit(self, readings: Sequence[Reading]) -> Callable[[], list[Assessment]]:
        """Start scoring. Calling the result waits, and raises what the engine raised.

        Nobody knows beforehand which windows the screen will pass on, so a long comment goes in
        rounds, each no larger than what the hybrid may still read of it.
        """
        counts = np.array([len(reading.windows) for reading in readings], np.intp)
        windows = [window for reading in readings for window in reading.windows]
        owners = np.repeat(np.arange(len(readings)), counts)
        firsts = np.cumsum(counts) - counts
        lengths = np.fromiter(map(len, windows), np.intp)
        ends = np.cumsum(lengths)
        tokens_before = np.append(0, ends)[firsts[owners]]
        first_round = np.flatnonzero(ends - tokens_before <= HYBRID_TOKENS)
        started = self._start(windows, first_round, is_awaited=False)

        def finish() -> list[Assessment]:
            scores = np.zeros((len(windows), len(self._manifest.labels)))
            tiers = np.full(len(windows), -1)
            _collect(started, scores, tiers)
            while len(rows := self._next_round(windows, owners, tiers)):
                _collect(self._start(windows, rows), scores, tiers)
            spans = [span for reading in readings for span in reading.spans]
            read = _Read(owners, spans, scores, tiers)
            spent = np.bincount(owners, lengths * (tiers == 1), len(readings))
            return self._assess(readings, self._looked_closer(readings, read, spent))

        return finish

    def verify(self) -> None:
        """Raise `OutageError` unless the engine answers the model's probes as the manifest says."""
        manifest = self._manifest
        for batch in bucket([probe.tokens for probe in manifest.probes], _BATCH_TOKENS):
            try:
                scores = self._engine.submit(batch).result().scores
            except ScoringError as error:
                raise OutageError(str(error)) from None
            expected = [manifest.probes[row].scores for row in batch.rows]
            if not np.allclose(scores, expected, rtol=0, atol=TOLERANCE):
                name = f"{manifest.name}/{manifest.version}"
                raise OutageError(f"{name} fails its probes: other weights are served")

    def close(self) -> None:
        self._engine.close()

    def _start(
        self, windows: list[list[int]], rows: NDArray[np.intp], *, is_awaited: bool = True
    ) -> _Started:
        chosen = windows if len(rows) == len(windows) else [windows[row] for row in rows]
        return [
            (rows[batch.rows], self._engine.submit(replace(batch, is_awaited=is_awaited)))
            for batch in bucket(chosen, _BATCH_TOKENS)
        ]

    def _next_round(
        self, windows: list[list[int]], owners: NDArray[np.intp], tiers: NDArray[np.int_]
    ) -> NDArray[np.intp]:
        rows: list[int] = []
        for owner in set(owners[tiers < 0].tolist()):
            own = np.arange(*np.searchsorted(owners, [owner, owner + 1]))
            left = HYBRID_TOKENS - sum(len(windows[row]) for row in own[tiers[own] == 1])
            if left > 0:
                unread = own[tiers[own] < 0]
                ends = np.cumsum([len(windows[row]) for row in unread])
                rows += unread[ends <= max(left, _SMALLEST_ROUND_TOKENS, ends[0])].tolist()
        return np.array(rows, np.intp)

    def _looked_closer(
        self, readings: Sequence[Reading], read: _Read, spent: NDArray[np.float64]
    ) -> _Read:
        looks = self._closer_look.choose(readings, read.scores, HYBRID_TOKENS - spent)
        if not looks:
            return read
        owners, spans, windows, weights = zip(*looks, strict=True)
        scores, tiers = np.zeros((len(looks), read.scores.shape[1])), np.full(len(looks), -1)
        _collect(self._start(list(windows), np.arange(len(looks))), scores, tiers)
        return _Read(
            np.append(read.owners, owners),
            [*read.spans, *spans],
            np.vstack([read.scores, scores * np.array(weights)[:, None]]),
            np.append(read.tiers, tiers),
        )

    def _assess(self, readings: Sequence[Reading], read: _Read) -> list[Assessment]:
        labels, (owners, spans, scores, tiers) = self._manifest.labels, read
        worst = np.zeros((len(readings), len(labels)))
        costliest = np.full(len(readings), -1)
        np.maximum.at(worst, owners, scores)
        np.maximum.at(costliest, owners, tiers)
        rising = np.argsort(-scores.max(axis=1), kind="stable")[::-1]
        worst_rows = dict(zip(owners[rising].tolist(), rising.tolist(), strict=True))
        partly_read = set(owners[tiers < 0].tolist())
        assessments = []
        rows = zip(readings, worst.round(6).tolist(), costliest.tolist(), strict=True)
        for owner, (reading, row, tier) in enumerate(rows):
            span, reasons = spans[worst_rows[owner]] if reading.windows else None, reading.reasons
            if owner in partly_read and PARTLY_READ not in reasons:
                reasons = [*reasons, PARTLY_READ]
            by_label = dict(zip(labels, row, strict=True))
            assessments.append(Assessment(by_label, span, reading.language, reasons, _TIERS[tier]))
        return assessments


def _collect(started: _Started, scores: NDArray[np.float64], tiers: NDArray[np.int_]) -> None:
    try:
        for rows, future in started:
            scores[rows], tiers[rows] = future.result()
        if not np.isfinite(scores).all():
            raise ScoringError("the model gave a score that is not a number")
    finally:
        for _, future in started:
            future.cancel()
