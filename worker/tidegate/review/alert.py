"""What is written to the alerts topic. It never holds a comment's text."""

import json
from dataclasses import dataclass
from typing import Literal

from tidegate.records import ignoring_unknown_fields
from tidegate.verdict import timestamp


@ignoring_unknown_fields
@dataclass(kw_only=True)
class Alert:
    """One author, one thread or one text has drawn more abuse in a short time than is usual."""

    schema_version: Literal[1] = 1
    alert_id: str
    """The same in every copy of this record."""
    kind: Literal["author", "thread", "copies"]
    author: str | None
    """For the kind `author`."""
    thread: str | None
    """For the kind `thread`."""
    count: int
    """For an author, their abusive comments. Otherwise, the different authors."""
    comments: list[str]
    """The ids of the comments that raised it, oldest first."""
    first: str
    """The time of the first of those, by its own record."""
    last: str
    time: str
    """When the alert was raised."""

    @classmethod
    def from_entry(cls, entry: str) -> Alert:
        """From the outbox entry that `activity.lua` writes."""
        found = json.loads(entry)
        name = json.loads(found.get("name", "null"))
        return cls(
            alert_id=f"{found['subject']}-{found['last']}",
            kind=found["kind"],
            author=name if found["kind"] == "author" else None,
            thread=name if found["kind"] == "thread" else None,
            count=found["count"],
            comments=[json.loads(comment) for comment in found["ids"]],
            first=timestamp(found["first"] / 1000),
            last=timestamp(found["last"] / 1000),
            time=timestamp(found["time"] / 1000),
        )
