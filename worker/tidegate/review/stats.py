"""The queue's depth, and what its decisions say about the model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Share:
    """A share with its 95% Wilson interval."""

    value: float
    low: float
    high: float
    of: int

    @classmethod
    def estimate(cls, hits: int, total: int) -> "Share | None":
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
    """Outcomes that Kafka has yet to acknowledge."""
    oldest_seconds: float
    upheld: int
    dismissed: int
    shed: int
    expired: int
    withdrawn: int
    forgotten: int
    audits_dropped: int
    """Audits that were shed or expired. The totals above leave audits out."""
    agreement: Share | None
    """Of the comments that the model sent to review, those that reviewers upheld."""
    miss_rate: Share | None
    """Of the audited `allow` verdicts, those that reviewers found abusive."""

    @classmethod
    def of(cls, depths: list[int], counts: Mapping[str, int]) -> "Stats":
        pending, leased, unreported, oldest = depths
        outcomes = ("upheld", "dismissed", "shed", "expired", "withdrawn", "forgotten")
        totals = {outcome: counts.get(outcome, 0) for outcome in outcomes}
        missed = counts.get("audit_upheld", 0)
        audited = missed + counts.get("audit_dismissed", 0)
        reviewed = totals["upheld"] + totals["dismissed"]
        return cls(
            pending,
            leased,
            unreported,
            oldest / 1000,
            **totals,
            audits_dropped=counts.get("audit_shed", 0) + counts.get("audit_expired", 0),
            agreement=Share.estimate(totals["upheld"], reviewed),
            miss_rate=Share.estimate(missed, audited),
        )
