"""A file of comments, scored through `Moderator`, beside whatever labels it has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate.comment import Comment
from tidegate.errors import BadRecordError, TidegateError
from tidegate.files.archive import Archive
from tidegate.model.manifest import Manifest
from tidegate.moderator import Moderator
from tidegate.policy import Policy
from tidegate_training.data.labels import Cells, parse_class, parse_label
from tidegate_training.reports.outcomes import Mask


@dataclass(frozen=True)
class Classes:
    """A column that names each row's class, in place of a column for each label."""

    column: str
    harmless: str
    is_binary: bool
    is_required: bool

    @classmethod
    def of(cls, manifest: Manifest, column: str | None = None) -> Classes | None:
        """By default the column that the model was trained from, where a file has it."""
        trained = manifest.training
        if column and not trained["harmless"]:
            raise TidegateError(f"{manifest.name} has labels, not classes; give a column for each")
        if name := column or trained["class_column"]:
            return cls(name, trained["harmless"], trained["task"] == "binary", bool(column))
        return None


@dataclass(frozen=True)
class LabelledFile:
    comments: list[Comment]
    truth: dict[str, NDArray[np.float64]]
    """For each label that the file judges: 1, 0, or NaN where a row does not."""
    is_review_export: bool

    @classmethod
    def read(
        cls, archive: Archive, labels: Sequence[str], classes: Classes | None = None
    ) -> LabelledFile:
        comments, rows, is_export = [], [], False
        for entry in archive.entries():
            try:
                if isinstance(entry.event, BadRecordError):
                    raise entry.event
                if isinstance(entry.event, Comment):
                    cells = Cells(entry.record)
                    rows.append(_truth(cells, labels, classes))
                    comments.append(entry.event)
                    is_export = "model_action" in cells
            except TidegateError as error:
                raise TidegateError(f"{', '.join(entry.origin.values())}: {error}") from None
        if not comments:
            raise TidegateError(f"{archive.files[0]} holds no comments")
        columns = np.floor(np.array(rows).reshape(len(rows), -1).T + 0.5)
        truth = {name: c for name, c in zip(labels, columns, strict=True) if not np.isnan(c).all()}
        return cls(comments, truth, is_export)

    def abusive(self, labels: Sequence[str] | None = None) -> NDArray[np.float64]:
        """1 if any of these labels applies, 0 if none does, NaN if the row has no judgement."""
        own = [truth for name, truth in self.truth.items() if labels is None or name in labels]
        highest: NDArray[np.float64] = np.fmax.reduce(own or [np.full(len(self.comments), np.nan)])
        return highest


def _truth(cells: Cells, labels: Sequence[str], classes: Classes | None) -> list[float]:
    if classes and (classes.is_required or classes.column in cells):
        cell = cells[classes.column]
        return parse_class(cell, labels, classes.harmless, binary=classes.is_binary)
    return [parse_label(cells.get(name), name) for name in labels]


class Context(NamedTuple):
    """What decides a comment's action besides its scores."""

    reasons: list[str]
    rules: list[str]
    community: str | None


@dataclass(frozen=True)
class Scores:
    by_label: dict[str, NDArray[np.float64]]
    actions: NDArray[np.str_]
    contexts: dict[int, Context] = field(default_factory=dict)
    """By row, for the comments that have any."""

    @classmethod
    def of(cls, moderator: Moderator, comments: Sequence[str | Comment]) -> Scores:
        rows, actions, contexts = [], [], {}
        for row, verdict in enumerate(moderator.iterate(comments)):
            rows.append(tuple(verdict.scores.values()))
            actions.append(verdict.action)
            community = getattr(comments[row], "community", None)
            if verdict.reasons or verdict.rules or community:
                contexts[row] = Context(verdict.reasons, verdict.rules, community)
        by_label = dict(zip(moderator.labels, np.array(rows).T, strict=True))
        return cls(by_label, np.array(actions), contexts)

    def under(self, policy: Policy) -> tuple[Mask, Mask]:
        """Which rows another policy with the same rules would flag, and which review."""
        table = np.column_stack(list(self.by_label.values()))
        lowest = min(limits.review for limits in policy.labels.values())
        actions = np.full(len(table), "allow", object)
        for row in {*np.flatnonzero(table.max(axis=1) >= lowest).tolist(), *self.contexts}:
            reasons, rules, community = self.contexts.get(row, ([], [], None))
            own = policy.of(community)
            scores = dict(zip(self.by_label, table[row].tolist(), strict=True))
            actions[row] = own.decide(scores, reasons, [r for r in own.rules if r.name in rules])[0]
        return actions == "flag", actions == "review"
