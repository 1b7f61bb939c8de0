"""The scores at which a label is reviewed or flagged."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from tidegate.errors import TidegateError
from tidegate.toml_file import Strict

NEVER = 1.01
"""A threshold that no score reaches."""


class Thresholds(Strict):
    """In a policy, a key that is left out is inherited."""

    review: float = Field(default=NEVER, gt=0, le=NEVER)
    flag: float = Field(default=NEVER, gt=0, le=NEVER)
    severity: int = Field(default=1, ge=1, le=100)
    """Reviewers see a label of higher severity first, whatever its score."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.model_fields_set >= {"review", "flag"} and self.review > self.flag:
            raise ValueError("the review threshold is above the flag threshold")
        return self

    def over(self, inherited: Thresholds) -> Thresholds:
        """An inherited threshold gives way to a stated one that has passed it."""
        merged = inherited.model_dump() | self.model_dump(exclude_unset=True)
        if merged["review"] > merged["flag"]:
            stated = self.flag if "flag" in self.model_fields_set else self.review
            merged |= {"review": stated, "flag": stated}
        return Thresholds(**merged)


def inherit(
    stated: Mapping[str, Thresholds], inherited: Mapping[str, Thresholds], screen_ceiling: float
) -> dict[str, Thresholds]:
    """Every label's thresholds. Raises if the stated ones do not suit the model."""
    if strangers := stated.keys() - inherited.keys():
        raise TidegateError(
            f"the policy names {', '.join(sorted(strangers))}, "
            f"but the model's labels are {', '.join(inherited)}"
        )
    labels = dict(inherited)
    for label, chosen in stated.items():
        labels[label] = chosen.over(inherited[label])
        if labels[label].review <= screen_ceiling:
            raise TidegateError(
                f"the thresholds of {label} must be above {screen_ceiling}: "
                "the model's screen settles comments below that without a close reading"
            )
    return labels
