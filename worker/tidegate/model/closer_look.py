"""Chooses what to read again of a long comment: its suspicious sentences, with their neighbours.

Abuse often spreads over two or three sentences, and none of them alone shows all of it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate.model.manifest import Manifest
from tidegate.text.passages import Span
from tidegate.text.reader import Reader, Reading

# Suspicion is a score as a share of the model's own review threshold. A look counts in part across
# the band above the least, so that a slight change in one score makes no other jump.
_LEAST_SUSPICION, _BAND = 0.15, 0.25
_MOST_SENTENCES = 2
# Few runs of sentences fit a shorter window: `en/1` would lose a fifth of its speed, for no gain.
_SHORTEST_WINDOW = 64


class Look(NamedTuple):
    owner: int
    """The comment's place among the readings."""
    span: Span
    window: list[int]
    weight: float
    """What the window's scores are multiplied by."""


class CloserLook:
    def __init__(self, manifest: Manifest, reader: Reader) -> None:
        reviews = np.array([manifest.thresholds[label].review for label in manifest.labels])
        self._suspicion_of = (reviews <= 1) / reviews * (manifest.window >= _SHORTEST_WINDOW)
        self._reader = reader

    def choose(
        self, readings: Sequence[Reading], scores: NDArray[np.float64], room: NDArray[np.float64]
    ) -> list[Look]:
        """`scores` has a row for each window, and `room` the tokens that each comment may add."""
        suspicions = (scores * self._suspicion_of).max(axis=1).tolist()
        looks: list[Look] = []
        end = 0
        for owner, reading in enumerate(readings):
            start, end = end, end + len(reading.windows)
            if end - start > 1 and max(own := suspicions[start:end]) > _LEAST_SUSPICION:
                looks += self._of_one(owner, reading, own, room[owner])
        return looks

    def _of_one(
        self, owner: int, reading: Reading, suspicions: list[float], room: float
    ) -> Iterator[Look]:
        places = sorted(range(len(suspicions)), key=suspicions.__getitem__, reverse=True)
        # A sentence must stand out from those that get no look.
        least = max([_LEAST_SUSPICION, *(suspicions[at] for at in places[_MOST_SENTENCES:])])
        seen = []
        for place in places[:_MOST_SENTENCES]:
            weight = min(1, (suspicions[place] - least) / _BAND)
            for span, window in self._reader.around(reading, place) if weight > 0 else []:
                if window not in seen and (room := room - len(window)) >= 0:
                    seen.append(window)
                    yield Look(owner, span, window, weight)
