"""What every reader yields, and what it is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tidegate.errors import BadRecordError, TidegateError
from tidegate.records import Record

USUAL_TEXT_COLUMNS = (
    "text", "comment_text", "comment", "full_text", "tweet_text", "body", "content", "message",
    "tweet",
)  # fmt: skip


class Row(NamedTuple):
    place: str
    """Where a person finds it in the file: `line 7`, `row 7` or `item 7`."""
    record: Record | BadRecordError


@dataclass(frozen=True)
class ReadOptions:
    text_columns: Sequence[str] = USUAL_TEXT_COLUMNS
    """A table's header is the row that holds one of these."""
    format: str | None = None
    """By default the name's ending tells."""
    encoding: str = "utf-8"
    """Used when the file has no byte-order mark."""
    comments_at: str | None = None
    """The path of a JSON file's list of comments. By default it is looked for."""
    is_pipe: bool = False
    """Whether reading ahead may wait for lines that are yet to be written."""


class NoTextColumnError(TidegateError):
    def __init__(self, found: Sequence[str]) -> None:
        super().__init__(
            f"has no text column (found: {shown_names(found)}); name it with --text-column"
        )


def shown_names(found: Sequence[str]) -> str:
    """Names for a message. Without a header they are a comment, which must not reach a log."""
    names = [
        name if len(name) <= 40 and name.count(" ") < 3 and name.isprintable() else "…"
        for name in found[:30]
    ]
    return ", ".join(names) or "nothing"


def column_key(name: str) -> str:
    """Column names match in any letter case, and with spaces or hyphens for underscores."""
    return "_".join(name.casefold().replace("-", " ").replace("_", " ").split())
