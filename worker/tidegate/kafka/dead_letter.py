"""What is written for a record that cannot be scored."""

from dataclasses import dataclass
from typing import Any, Literal

from tidegate.errors import BadRecordError
from tidegate.records import ignoring_unknown_fields
from tidegate.verdict import timestamp


@ignoring_unknown_fields
@dataclass(kw_only=True)
class DeadLetter:
    """Points to a record that got no verdict. It holds none of the record's content."""

    schema_version: Literal[1] = 1
    cause: str
    detail: str
    id: str | None
    """The comment's id, if the record got as far as having one."""
    origin: dict[str, Any]
    time: str

    @classmethod
    def of(
        cls, problem: BadRecordError, origin: dict[str, Any], comment_id: str | None = None
    ) -> DeadLetter:
        return cls(
            cause=problem.cause, detail=str(problem), id=comment_id, origin=origin, time=timestamp()
        )


def place(origin: dict[str, Any]) -> str:
    """Names a Kafka record that has no id."""
    return f"{origin['topic']}/{origin['partition']}/{origin['offset']}"
