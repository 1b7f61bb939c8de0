"""Turns scores into actions."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from tidegate.errors import TidegateError
from tidegate.toml_file import Strict
from tidegate.verdict import Action

NEVER = 1.01
"""A threshold that no score reaches."""


class Thresholds(Strict):
    review: float = Field(gt=0, le=NEVER)
    flag: float = Field(gt=0, le=NEVER)
    severity: int = Field(default=1, ge=1, le=100)
    """Reviewers see a label of higher severity first, whatever its score."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.review > self.flag:
            raise ValueError("the review threshold is above the flag threshold")
        return self


class Policy(Strict):
    format: Literal[1] = 1
    labels: dict[str, Thresholds] = {}
    """A label that is left out keeps the model's thresholds."""
    review_unscored: bool = False

    @cached_property
    def id(self) -> str:
        canonical = json.dumps(self.model_dump(), sort_keys=True)
        return hashlib.sha256(canonical.encode()).hexdigest()[:6]

    def over(self, defaults: Mapping[str, Thresholds], screen_ceiling: float) -> "Policy":
        """This policy completed from a model's defaults, if it suits that model."""
        if strangers := self.labels.keys() - defaults.keys():
            raise TidegateError(
                f"the policy names {', '.join(sorted(strangers))}, "
                f"but the model's labels are {', '.join(defaults)}"
            )
        labels = dict(defaults)
        for label, chosen in self.labels.items():
            if chosen.review <= screen_ceiling:
                raise TidegateError(
                    f"the review threshold of {label} must be above {screen_ceiling}: "
                    "the model's screen settles comments below that without a close reading"
                )
            labels[label] = defaults[label].model_copy(update=chosen.model_dump(exclude_unset=True))
        return Policy(labels=labels, review_unscored=self.review_unscored)

    def decide(
        self, scores: Mapping[str, float], reasons: Sequence[str]
    ) -> tuple[Action, list[str]]:
        """The first action that applies, and the labels that earned it."""
        reached = [label for label, limits in self.labels.items() if scores[label] >= limits.review]
        if reached:
            flagged = [label for label in reached if scores[label] >= self.labels[label].flag]
            return ("flag", flagged) if flagged else ("review", reached)
        if reasons:
            return "review" if self.review_unscored else "unscored", []
        return "allow", []

    def severity(self, scores: Mapping[str, float], labels: Sequence[str]) -> float:
        """Orders the review queue. A comment that reached no threshold is below all that did."""
        return max((self.labels[label].severity + scores[label] for label in labels), default=0.5)
