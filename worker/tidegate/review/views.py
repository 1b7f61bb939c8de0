"""What the queue says about an item, read from the script's answers."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from tidegate.review.decision import Kind
from tidegate.verdict import Verdict, timestamp


@dataclass(frozen=True)
class Content:
    """A stored comment, with its context."""

    verdict: Verdict
    text: str
    author: str | None = None
    thread: str | None = None
    community: str | None = None
    parent_text: str | None = None
    full_length: int | None = None
    """The comment's own length, where `text` is shortened."""

    @classmethod
    def read(cls, found: dict[str, Any]) -> Content:
        parts = found["parts"]
        context = json.loads(parts.get("context", "{}"))
        return cls(Verdict(**json.loads(found["verdict"])), parts["text"], **context)


@dataclass(frozen=True)
class Ruling:
    """The decision that stands for an item."""

    decision_id: str
    outcome: Literal["upheld", "dismissed"]
    kind: Kind
    reviewer: str
    labels: dict[str, bool]
    note: str | None
    time: str
    comments: int
    """How many were decided with it, itself included."""

    @classmethod
    def read(cls, found: dict[str, Any] | None) -> Ruling | None:
        if not found:
            return None
        judgement = json.loads(found["judgement"])
        return cls(
            decision_id=found["id"],
            outcome=found["outcome"],
            kind=found["details"]["kind"],
            reviewer=found["reviewer"],
            labels=judgement["labels"],
            note=judgement.get("note"),
            time=timestamp(found["time"] / 1000),
            comments=1 + len(found.get("members", ())),
        )


@dataclass(frozen=True)
class AuthorRecord:
    """An author's other recent comments."""

    abusive: int
    """Flagged, sent to review or upheld, and not dismissed."""
    upheld: int
    dismissed: int


@dataclass(frozen=True)
class Lease:
    token: str
    kind: Kind
    content: Content
    reports: int
    reasons: list[str]
    """The first few that reporters gave."""
    statement: str | None
    """The author's, in an appeal."""
    first_decision: Ruling | None
    later_text: str | None
    """The start of what the author has since changed it to."""
    earlier_text: str | None
    """A version that the queue had before this one."""
    record: AuthorRecord | None
    group_size: int
    """The waiting near copies, itself included."""

    @property
    def verdict(self) -> Verdict:
        return self.content.verdict

    @property
    def text(self) -> str:
        return self.content.text

    @classmethod
    def read(cls, found: dict[str, Any]) -> Lease:
        return cls(
            token=found["token"],
            kind=found["details"]["kind"],
            content=Content.read(found),
            reports=found["details"].get("reports", 0),
            reasons=json.loads(found["parts"].get("reasons", "[]")),
            statement=found["parts"].get("statement"),
            first_decision=Ruling.read(found.get("ruling")),
            later_text=found.get("later_text"),
            earlier_text=found.get("earlier_text"),
            record=AuthorRecord(**found["record"]) if found.get("record") else None,
            group_size=found["group_size"],
        )


@dataclass(frozen=True)
class Version:
    """One version of a comment, which waits, was decided, or both."""

    verdict_id: str
    verdict: Verdict | None
    text: str | None
    """None, like the verdict, once a decided text has expired."""
    waiting_as: Kind | None
    is_leased: bool
    ruling: Ruling | None
    can_undo: bool
    """By the reviewer who asked."""
    decided_under: str | None = field(repr=False)
    """The token of the lease that made the ruling."""

    @classmethod
    def read(cls, found: dict[str, Any]) -> Version:
        return cls(
            verdict_id=found["item"],
            verdict=Verdict(**json.loads(found["verdict"])) if found.get("verdict") else None,
            text=found.get("text"),
            waiting_as=found.get("details", {}).get("kind"),
            is_leased=found["is_leased"],
            ruling=Ruling.read(found.get("ruling")),
            can_undo=found["can_undo"],
            decided_under=found.get("ruling", {}).get("token"),
        )


@dataclass(frozen=True)
class Found:
    """All that the queue knows about a comment id."""

    versions: list[Version]
    erased: Literal["forgotten", "withdrawn"] | None
