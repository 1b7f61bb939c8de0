"""What became of a review, as written to the decisions topic. It never holds the text."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from tidegate.verdict import Action, timestamp

Outcome = Literal["upheld", "dismissed", "shed", "expired", "withdrawn", "forgotten"]


@dataclass(kw_only=True)
class Decision:
    """How one item left the review queue."""

    schema_version: Literal[1] = 1
    id: str
    verdict_id: str
    outcome: Outcome
    reviewed: bool
    """False if no person judged it."""
    reviewer: str | None
    labels: dict[str, bool]
    """The labels that were judged. One that is absent is unknown."""
    time: str
    action: Action
    """The verdict's action: `allow` marks an audit."""
    scores: dict[str, float]
    model: str
    policy: str
    origin: dict[str, Any] | None
    fields: dict[str, Any]

    @classmethod
    def from_entry(cls, entry: bytes) -> "Decision":
        """From the outbox entry that `queue.lua` writes."""
        outcome, milliseconds, verdict, judgement = json.loads(entry)
        copied = ("id", "verdict_id", "action", "scores", "model", "policy", "origin", "fields")
        return cls(
            outcome=outcome,
            reviewed=judgement is not None,
            reviewer=judgement and judgement["reviewer"],
            labels=judgement["labels"] if judgement else {},
            time=timestamp(milliseconds / 1000),
            **{name: verdict[name] for name in copied},
        )
