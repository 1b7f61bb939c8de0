"""What the worker knows of one partition. Pure: it knows nothing of Kafka's client."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from confluent_kafka import Message


class Progress(NamedTuple):
    commit: int
    """Where the next worker starts: `end`, or the first of the unfit records just before it."""
    end: int
    """Every record before this offset has had its outputs."""


@dataclass(eq=False)
class Partition:
    """Lasts for one assignment, so a late delivery cannot commit over the next owner's work."""

    number: int
    fetched: deque[tuple[Message, int]] = field(default_factory=deque)
    """Records that are in no batch yet, each with the bytes that it takes."""
    fetched_bytes: int = 0
    is_paused: bool = False
    resume_at: float = 0.0
    is_started: bool = False
    """True once the group's last commit has been looked up."""
    inherited: Progress | None = None
    """That commit, if there was one."""
    next_offset: int | None = None
    """The offset after the last record that was put in a batch."""
    unfit: Counter[str] = field(default_factory=Counter)
    """The records since the last comment that did not fit the mapping, by cause."""
    unfit_from: int = 0
    delivered: Progress | None = None
    """Set by the pipeline, batch after batch in the order of their offsets."""
    committed: Progress | None = None
    batched_at: float = 0.0
    registry_failures: int = 0
    retry_at: float = 0.0

    def note_unfit(self, offset: int, cause: str) -> None:
        if not self.unfit:
            self.unfit_from = offset
        self.unfit[cause] += 1

    def was_delivered_before(self, offset: int) -> bool:
        """True for a record that is read again only because the commit was held before it."""
        return self.inherited is not None and offset < self.inherited.end

    def progress(self) -> Progress:
        """What may be committed once every batch so far is delivered.

        Unfit records may be the start of a new format. The commit waits before them until a
        comment follows, so that a worker with a corrected mapping would read them again.
        """
        assert self.next_offset is not None
        end = max(self.next_offset, self.inherited.end if self.inherited else 0)
        return Progress(self.unfit_from if self.unfit else self.next_offset, end)

    def skip_to(self, offset: int, log_start: int) -> int:
        """Note that `offset` comes next. Returns how many before it were deleted unread.

        Compaction and transactions leave gaps too, but not below the start of the log.
        """
        if self.inherited and offset < self.inherited.commit:
            self.inherited = None  # The topic was made anew.
        ends = [self.next_offset, self.inherited.end if self.inherited else None]
        expected = max((end for end in ends if end is not None), default=offset)
        self.next_offset = offset
        return max(0, min(offset, log_start) - expected)
