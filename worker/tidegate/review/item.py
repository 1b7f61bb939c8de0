"""Which verdicts go to people, and how urgently."""

from dataclasses import dataclass

from tidegate.policy import Policy
from tidegate.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Item:
    verdict: Verdict
    text: str
    severity: float

    @classmethod
    def of(cls, verdict: Verdict, text: str, policy: Policy) -> "Item":
        if verdict.action == "allow":
            return cls(verdict, text, 0)
        # A rebuilt item may come from a model with other labels.
        labels = [label for label in verdict.labels if label in policy.labels]
        return cls(verdict, text, policy.severity(verdict.scores, labels))


def needs_review(verdict: Verdict, audit_share: float) -> bool:
    """The audit sample goes by the verdict id, so that a replay draws the same one."""
    if verdict.action == "allow":
        return int(verdict.verdict_id[-8:], 16) < audit_share * 2**32
    return verdict.action == "review"
