"""Turns scores into actions, by thresholds and rules that a community can change. All pure."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import model_validator

from tidegate.assessment import PARTLY_READ
from tidegate.policy.rules import Rule
from tidegate.policy.thresholds import NEVER, Thresholds, inherit
from tidegate.toml_file import Strict
from tidegate.verdict import Action

__all__ = ["NEVER", "SELF_HARM", "Community", "Policy", "Rule", "Thresholds"]

SELF_HARM = "self_harm"
"""The one label that is no offence."""


class Community(Strict):
    """What differs from the rest of the policy."""

    labels: dict[str, Thresholds] = {}
    review_unscored: bool | None = None
    rules: list[Rule] = []
    """These join the policy's own. One of the same name takes its place."""


class Policy(Strict):
    format: Literal[1] = 1
    labels: dict[str, Thresholds] = {}
    """A label that is left out keeps the model's thresholds."""
    review_unscored: bool = False
    rules: list[Rule] = []
    communities: dict[str, Community] = {}

    @model_validator(mode="after")
    def _rules_have_their_own_names(self) -> Self:
        for rules in (self.rules, *(community.rules for community in self.communities.values())):
            if len({rule.name for rule in rules}) < len(rules):
                raise ValueError("two rules have the same name")
        return self

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.to_dict(), sort_keys=True).encode()).hexdigest()[:6]

    def to_dict(self) -> dict[str, Any]:
        """As a policy file would state it."""
        stated = self.model_dump(exclude={"rules", "communities"})
        if self.rules:
            stated["rules"] = [rule.model_dump(exclude_defaults=True) for rule in self.rules]
        if self.communities:
            stated |= self.model_dump(
                include={"communities"}, exclude_unset=True, exclude_none=True
            )
        return stated

    def over(self, defaults: Mapping[str, Thresholds], screen_ceiling: float) -> Policy:
        """This policy completed from a model's defaults. Raises if it does not suit that model."""
        labels = inherit(self.labels, defaults, screen_ceiling)
        for community in self.communities.values():
            inherit(community.labels, labels, screen_ceiling)
        return self.replace(labels=labels)

    def replace(self, **changes: Any) -> Policy:
        return Policy(**{name: getattr(self, name) for name in Policy.model_fields} | changes)

    def of(self, community: str | None) -> Policy:
        """What applies in a community; the policy itself where it names no such community."""
        return self._by_community.get(community, self) if community else self

    def decide(
        self, scores: Mapping[str, float], reasons: Sequence[str], matched: Sequence[Rule] = ()
    ) -> tuple[Action, list[str]]:
        """The first action that applies, and the labels that earned it."""
        reached = [label for label, limits in self.labels.items() if scores[label] >= limits.review]
        if not (reached or reasons or matched):
            return "allow", []
        flagged = [label for label in reached if scores[label] >= self.labels[label].flag]
        asked = {rule.action for rule in matched}
        if flagged or "flag" in asked:
            return "flag", flagged
        if reached or "review" in asked or PARTLY_READ in reasons:
            return "review", reached
        if reasons:
            return "review" if self.review_unscored else "unscored", []
        return "allow", []

    def is_at_risk(self, scores: Mapping[str, float]) -> bool:
        """Whether the author may need help, which a flag for another label must not hide."""
        return (
            SELF_HARM in self.labels and scores.get(SELF_HARM, 0) >= self.labels[SELF_HARM].review
        )

    def severity(
        self, scores: Mapping[str, float], labels: Sequence[str], rules: Iterable[str] = ()
    ) -> float:
        """Orders the review queue. A comment that reached nothing is below all that did."""
        ranks = [self.labels[label].severity + scores[label] for label in labels]
        ranks += [r.severity + 0.5 for r in self.rules if r.name in rules and r.action != "ignore"]
        return max(ranks, default=0.5)

    @cached_property
    def _by_community(self) -> dict[str, Policy]:
        return {
            name: Policy(
                labels=inherit(own.labels, self.labels, 0),
                rules=list({rule.name: rule for rule in (*self.rules, *own.rules)}.values()),
                review_unscored=(
                    self.review_unscored if own.review_unscored is None else own.review_unscored
                ),
            )
            for name, own in self.communities.items()
        }
