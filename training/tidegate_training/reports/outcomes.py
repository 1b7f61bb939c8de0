"""How well actions match people's labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tidegate.review.stats import Share

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Outcomes:
    """Over the rows that have a label. A share is None where it has nothing to count."""

    flag_precision: Share | None
    flag_recall: Share | None
    caught: Share | None
    """Of the abusive comments, those flagged or reviewed."""
    missed: Share | None

    @classmethod
    def of(cls, truth: NDArray[np.float64], flagged: Mask, reviewed: Mask) -> Outcomes:
        abusive, seen = truth == 1, flagged | reviewed
        return cls(
            flag_precision=share(abusive, flagged & ~np.isnan(truth)),
            flag_recall=share(flagged, abusive),
            caught=share(seen, abusive),
            missed=share(~seen, abusive),
        )


def share(hits: Mask, among: Mask | None = None) -> Share | None:
    chosen = hits if among is None else hits[among]
    return Share.estimate(int(chosen.sum()), len(chosen))
