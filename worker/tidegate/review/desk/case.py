"""A leased comment, with what a person needs to judge it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from tidegate.errors import OutageError, ScoringError
from tidegate.moderator import Moderator
from tidegate.policy import SELF_HARM
from tidegate.review.attribution import WORD, Piece, attribute, rule_span, worst_spans
from tidegate.review.views import Content, Lease
from tidegate.text.passages import Span

# A text of this length is in view at a glance, and within one or two of the model's windows.
_SHORT = 160


class Change(NamedTuple):
    text: str
    how: Literal["same", "added", "removed"]


class Variant(NamedTuple):
    """The near copies that have one text and one parent."""

    members: list[Content]
    changes: list[Change]


@dataclass(frozen=True)
class Case:
    lease: Lease
    span: Span | None
    """The offending part, where that is not the whole text."""
    pieces: list[Piece]
    """That part, or else the whole text."""
    members: list[Content]
    is_at_risk: bool

    @classmethod
    def of(cls, lease: Lease, members: list[Content], moderator: Moderator, marks: bool) -> Case:
        """Blocks on the model, and does without it if it fails: people can judge unaided."""
        verdict, [span] = lease.verdict, offending_spans(moderator, [lease.content])
        known = [label for label in verdict.labels if label in moderator.labels]
        pieces = None
        with suppress(OutageError, ScoringError):
            if marks and known:
                label = max(known, key=verdict.scores.__getitem__)
                pieces = attribute(moderator, _part(lease.text, span), label)
        policy = moderator.policy.of(lease.content.community)
        is_at_risk = SELF_HARM in verdict.labels or policy.is_at_risk(verdict.scores)
        return cls(lease, span, pieces or [Piece(_part(lease.text, span), 0)], members, is_at_risk)

    def variants(self) -> list[Variant]:
        alike: dict[tuple[str, str | None], list[Content]] = defaultdict(list)
        for member in self.members:
            alike[member.text, member.parent_text].append(member)
        return [Variant(own, changes(self.lease.text, text)) for (text, _), own in alike.items()]


def offending_spans(moderator: Moderator, comments: list[Content]) -> list[Span | None]:
    """What the desk points to in each comment, and exports as its passage.

    That is the worst window, or with no label the place where a rule matches. It is None where that
    is all of the text, there is neither, or the model fails.
    """
    texts = list({one.text for one in comments if one.verdict.labels and len(one.text) > _SHORT})
    worst: dict[str, Span | None] = {}
    with suppress(OutageError):
        worst = dict(zip(texts, worst_spans(moderator, texts), strict=True))
    by_rule = {(c.text, c.community) for c in comments if c.verdict.rules and not c.verdict.labels}
    matches: dict[tuple[str, str | None], Span | None] = {}
    with suppress(OutageError, ScoringError):
        matches = {place: rule_span(moderator, *place) for place in by_rule}

    def span_of(one: Content) -> Span | None:
        span = worst.get(one.text) if one.verdict.labels else matches.get((one.text, one.community))
        return span if _part(one.text, span).strip() != one.text.strip() else None

    return list(map(span_of, comments))


def changes(text: str, other: str) -> list[Change]:
    """All of `other`, with the words of `text` that it lacks in their places."""
    old, new = WORD.findall(text), list(WORD.finditer(other))
    starts = [0, *(word.start() for word in new[1:]), len(other)]
    found = []
    for how, a, b, c, d in SequenceMatcher(None, old, [word[0] for word in new]).get_opcodes():
        if how in ("delete", "replace"):
            found.append(Change(" ".join(old[a:b]), "removed"))
        if how != "delete":
            found.append(
                Change(other[starts[c] : starts[d]], "same" if how == "equal" else "added")
            )
    return found


def _part(text: str, span: Span | None) -> str:
    return text[slice(*span)] if span else text
