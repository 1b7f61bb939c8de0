"""The queue's depth, and what its decisions say about the model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from tidegate.review.decision import Outcome

BUCKETS_PER_DOUBLING = 4
"""How finely the time to decide is counted."""


@dataclass(frozen=True)
class Share:
    """A share with its 95% Wilson interval."""

    value: float
    low: float
    high: float
    of: int

    @classmethod
    def estimate(cls, hits: int, total: int) -> Share | None:
        if not total:
            return None
        z2 = 1.96**2
        centre = (hits + z2 / 2) / (total + z2)
        half = math.sqrt(z2 * (hits * (total - hits) / total + z2 / 4)) / (total + z2)
        low, high = max(0.0, centre - half), min(1.0, centre + half)
        return cls(round(hits / total, 4), round(low, 4), round(high, 4), total)

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Stats:
    pending: int
    """Open items, the leased ones included."""
    leased: int
    unreported: int
    """Decisions and alerts that Kafka has yet to acknowledge."""
    oldest_seconds: float
    bytes: int
    """What the open items take in Redis, roughly."""
    upheld: int
    dismissed: int
    undone: int
    shed: int
    expired: int
    withdrawn: int
    forgotten: int
    audits_dropped: int
    """Audits and sampled flags that were shed or expired. The totals above leave both out."""
    agreement: Share | None
    """Of the comments that the model sent to review, those that reviewers upheld."""
    flag_precision: Share | None
    """Of the flags that were queued, those that reviewers upheld."""
    miss_rate: Share | None
    """Of the audited `allow` verdicts, those that reviewers found abusive."""
    reports_upheld: Share | None
    appeals_overturned: Share | None

    @classmethod
    def of(cls, depth: Mapping[str, int], counts: Mapping[str, int]) -> Stats:
        """`counts` holds each outcome's total, and its total for each kind as `KIND_OUTCOME`."""

        def total(kinds: tuple[str, ...], *outcomes: str) -> int:
            names = (f"{kind}_{outcome}".lstrip("_") for kind in kinds for outcome in outcomes)
            return sum(counts.get(name, 0) for name in names)

        def share(outcome: str, *kinds: str) -> Share | None:
            return Share.estimate(total(kinds, outcome), total(kinds, "upheld", "dismissed"))

        return cls(
            pending=depth["pending"],
            leased=depth["leased"],
            unreported=depth["unreported"],
            oldest_seconds=depth["oldest"] / 1000,
            bytes=counts.get("bytes", 0),
            **{outcome: counts.get(outcome, 0) for outcome in get_args(Outcome)},
            audits_dropped=total(("audit", "flag_sample"), "shed", "expired"),
            # In a queue of format 1, all that the totals count are reviews.
            agreement=share("upheld", "" if counts.get("format") == 1 else "review"),
            flag_precision=share("upheld", "flag", "flag_sample"),
            miss_rate=share("upheld", "audit"),
            reports_upheld=share("upheld", "report"),
            appeals_overturned=share("dismissed", "appeal"),
        )
