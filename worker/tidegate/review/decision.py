"""What became of a review, as written to the decisions topic. It never holds the text."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from tidegate.records import ignoring_unknown_fields, to_json
from tidegate.verdict import Action, timestamp

Outcome = Literal["upheld", "dismissed", "undone", "shed", "expired", "withdrawn", "forgotten"]
Kind = Literal["review", "flag", "flag_sample", "audit", "report", "appeal"]

AUTHOR_PREFIX = "author/"
"""How the id starts in the record that an author was forgotten. A digest of their name follows."""

_FROM_VERDICT = ("id", "verdict_id", "action", "scores", "model", "policy", "origin", "fields")


@ignoring_unknown_fields
@dataclass(kw_only=True)
class Decision:
    """How one item left the review queue, or that a decision was undone."""

    schema_version: Literal[1] = 1
    decision_id: str | None = None
    """The same in every copy of this record."""
    replaces: str | None = None
    """The `decision_id` that this record corrects, undoes or answers an appeal against."""
    id: str
    verdict_id: str
    outcome: Outcome
    kind: Kind | None = None
    """Why it was in the queue."""
    reports: int = 0
    """How many users had reported it."""
    reviewed: bool
    """False if no person judged it."""
    reviewer: str | None
    labels: dict[str, bool]
    """The labels that were judged. One that is absent is unknown."""
    note: str | None = None
    time: str
    action: Action
    """The verdict's action."""
    scores: dict[str, float]
    model: str
    policy: str
    origin: dict[str, Any] | None
    fields: dict[str, Any]

    @classmethod
    def from_entry(cls, entry: str | bytes) -> Decision:
        """From the outbox entry that `items.lua` writes. One of format 1 lacks the last part."""
        outcome, milliseconds, verdict, judgement, *rest = json.loads(entry)
        more = rest[0] if rest else {"kind": "audit" if verdict["action"] == "allow" else "review"}
        return cls(
            decision_id=decision_id(verdict["verdict_id"], milliseconds),
            outcome=outcome,
            reviewed=judgement is not None,
            time=timestamp(milliseconds / 1000),
            **(judgement or {"reviewer": None, "labels": {}}),
            **more,
            **{name: verdict[name] for name in _FROM_VERDICT},
        )


def decision_id(verdict_id: str, milliseconds: int) -> str:
    """As `rulings.lua` makes it."""
    return f"{verdict_id}-{milliseconds}"


def stand_in_verdict(name: str, digest: str) -> str:
    """Takes a verdict's place in the record that something not in the queue was forgotten."""
    blank: dict[str, Any] = {"scores": {}, "model": "", "policy": "", "origin": None, "fields": {}}
    return to_json({"id": name, "verdict_id": digest, "action": "unscored"} | blank).decode()
