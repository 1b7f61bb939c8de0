"""Which offsets are safe to commit. Pure: it knows nothing of Kafka's client."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Claim:
    """One batch's reach. A partition leaves `ends` when the worker loses it."""

    ends: dict[int, int]
    """For each partition, the offset after the batch's last record."""
    delivered: bool = False


class Ledger:
    """An offset is safe once its record and all before it are delivered."""

    def __init__(self) -> None:
        self.assigned: set[int] = set()
        self.safe: dict[int, int] = {}
        self._claims: deque[Claim] = deque()
        self._committed: dict[int, int] = {}

    def assign(self, partitions: Iterable[int]) -> None:
        self.assigned.update(partitions)

    def revoke(self, partitions: Iterable[int]) -> None:
        """Forget these, so that a late delivery cannot commit over the next owner's work."""
        for partition in partitions:
            self.assigned.discard(partition)
            for offsets in (self.safe, self._committed, *(claim.ends for claim in self._claims)):
                offsets.pop(partition, None)

    def claim(self, ends: Mapping[int, int]) -> Claim:
        """Note a batch, in the order that it was read."""
        self._claims.append(Claim({p: end for p, end in ends.items() if p in self.assigned}))
        return self._claims[-1]

    def deliver(self, claim: Claim) -> None:
        claim.delivered = True
        while self._claims and self._claims[0].delivered:
            self.safe |= self._claims.popleft().ends

    def uncommitted(self) -> dict[int, int]:
        """The safe offsets that the broker has not confirmed."""
        return {p: end for p, end in self.safe.items() if self._committed.get(p) != end}

    def confirm(self, offsets: Mapping[int, int]) -> None:
        self._committed |= {p: end for p, end in offsets.items() if p in self.assigned}
