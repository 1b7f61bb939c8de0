"""Which verdicts go to people, how urgently, and what the queue is told about them."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tidegate.comment import Comment, identity_prefix
from tidegate.mapping import Deletion
from tidegate.policy import SELF_HARM, Policy
from tidegate.records import to_json
from tidegate.review import copies
from tidegate.review.decision import Kind
from tidegate.review.excerpt import excerpt
from tidegate.review.store.script import present
from tidegate.settings.review import ReviewOptions
from tidegate.text.passages import Span
from tidegate.verdict import Verdict

# A sample is ordered by age alone, since ordering it by score would bias what it measures.
_SAMPLE_SEVERITY = {"audit": 0, "flag_sample": 0.25}
_LEAST_SEVERITY = {"report": 1.5, "appeal": 2}
_LONGEST_PREVIEW = 4000
_LONGEST_PARENT = 2000
_LATEST_MILLISECONDS = 9e12
# Strangers write the same short curse by chance, so only longer copies raise an alert.
_LETTERS_FOR_AN_ALERT = 20


@dataclass(frozen=True, slots=True)
class Item:
    """One version of a comment, for the queue."""

    comment: Comment
    verdict: Verdict
    kind: Kind | None
    """None if nobody is to review it: it is only counted, or noted as an edit."""
    severity: float
    text: str
    """What is stored of the comment's text."""
    arrived: float | None = None
    """When it first joined the queue, in Unix seconds, if that is not now."""
    is_counted: bool = False

    @classmethod
    def of(
        cls,
        comment: Comment,
        verdict: Verdict,
        kind: Kind | None,
        policy: Policy,
        find_worst: Callable[[str], Span | None] = lambda _: None,
    ) -> Item:
        """`find_worst` is called for a text that is too long to store whole, and may raise."""
        local = policy.of(comment.community)
        counted = is_counted(comment, verdict, local)
        if not kind:
            preview = comment.text[:_LONGEST_PREVIEW]
            return cls(comment, verdict, None, 0, preview, is_counted=counted)
        # A rebuilt item may come from a model with other labels.
        labels = [label for label in verdict.labels if label in local.labels]
        own = local.severity(verdict.scores, labels, verdict.rules)
        severity = _SAMPLE_SEVERITY.get(kind, max(own, _LEAST_SEVERITY.get(kind, 0)))
        text = excerpt(comment.text, find_worst)
        return cls(comment, verdict, kind, severity, text, is_counted=counted)

    def to_request(self) -> dict[str, Any]:
        """The item as `intake.lua` takes it."""
        comment, verdict = self.comment, self.verdict
        letters = copies.letters_of(self.text) if verdict.action in ("flag", "review") else ""
        request: dict[str, Any] = {
            "item": verdict.verdict_id,
            "position": position(comment.origin, comment.time),
            "author": comment.author and digest(comment.author),
            "signature": copies.signature(letters),
            "preview": self.text[:_LONGEST_PREVIEW],
        }
        if self.is_counted:
            names = {"author": comment.author, "thread": comment.thread}
            counted = {
                # As JSON text, which survives Lua even if it holds half an emoji.
                "id": json.dumps(comment.id),
                "names": {kind: json.dumps(name) for kind, name in present(names).items()},
                "thread": comment.thread and digest(comment.thread),
                "copies": len(letters) >= _LETTERS_FOR_AN_ALERT or None,
            }
            request["counted"] = present(counted)
        if self.kind:
            request |= {
                "kind": self.kind,
                "severity": self.severity,
                "arrived": self.arrived and round(self.arrived * 1000),
                "language": verdict.language,
                "community": digest(comment.community or "")[:8],
                "verdict": to_json(verdict.to_dict()).decode(),
                "parts": present({"text": self.text, "context": self._context()}),
            }
            if len(self.text) <= _LONGEST_PREVIEW:
                del request["preview"]
        return present(request)

    def _context(self) -> str | None:
        comment = self.comment
        context = {
            "author": comment.author,
            "thread": comment.thread,
            "community": comment.community,
            "parent_text": comment.parent_text and comment.parent_text[:_LONGEST_PARENT],
            "full_length": len(comment.text) if comment.text != self.text else None,
        }
        return to_json(known).decode() if (known := present(context)) else None


def kind_of(verdict: Verdict, options: ReviewOptions, policy: Policy) -> Kind | None:
    """Why a verdict goes to a person, if it does. A replay draws the same samples."""
    if verdict.action == "review":
        return "review"
    if verdict.action == "flag" and (options.flags or policy.is_at_risk(verdict.scores)):
        return "flag"
    draw = int(verdict.verdict_id[-8:], 16) / 2**32
    if verdict.action == "flag" and draw < options.flag_share:
        return "flag_sample"
    return "audit" if verdict.action == "allow" and draw < options.audit_share else None


def is_counted(comment: Comment, verdict: Verdict, policy: Policy) -> bool:
    """Whether it counts towards its author's record and towards alerts."""
    if verdict.action not in ("flag", "review") or not (comment.author or comment.thread):
        return False
    broken = set(verdict.rules) - {rule.name for rule in policy.rules if rule.action == "ignore"}
    return bool(broken or set(verdict.labels) - {SELF_HARM})


def delete_request(deletion: Deletion) -> dict[str, Any]:
    """A delete as `erasure.lua` takes it."""
    place = position(deletion.origin, deletion.time)
    return {"prefix": identity_prefix(deletion.id), "position": place}


def position(origin: dict[str, Any] | None, seconds: float | None) -> dict[str, Any]:
    """Where a record stood, for telling which of two came later. With no time, it is now."""
    milliseconds = 1000 * (time.time() if seconds is None else seconds)
    found: dict[str, Any] = {"time": round(max(0, min(milliseconds, _LATEST_MILLISECONDS)))}
    if origin and "offset" in origin:
        found |= {"source": f"{origin['topic']}/{origin['partition']}", "offset": origin["offset"]}
    return found


def digest(name: str) -> str:
    """Stands for an author, a thread or a community in the queue's indexes."""
    return identity_prefix(name)
