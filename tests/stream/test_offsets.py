from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tidegate.stream.offsets import Ledger

partitions = st.integers(0, 2)


class Group(RuleBasedStateMachine):
    """A broker, with a worker that reads, delivers in any order, commits and is rebalanced."""

    def __init__(self):
        super().__init__()
        self.ledger = Ledger()
        self.committed = dict.fromkeys(range(3), 0)
        self.position = {}
        self.delivered = set()
        self.in_flight = []

    @rule(partition=partitions)
    def assign_or_revoke(self, partition):
        if self.position.pop(partition, None) is None:
            self.position[partition] = self.committed[partition]
            self.ledger.assign([partition])
        else:
            self.ledger.revoke([partition])

    @rule(counts=st.dictionaries(partitions, st.integers(1, 3)))
    def read(self, counts):
        counts = {p: count for p, count in counts.items() if p in self.position}
        records = [(p, self.position[p] + n) for p, count in counts.items() for n in range(count)]
        self.position |= {p: self.position[p] + count for p, count in counts.items()}
        self.in_flight.append((self.ledger.claim({p: self.position[p] for p in counts}), records))

    @precondition(lambda self: self.in_flight)
    @rule(which=st.integers(0, 5))
    def deliver(self, which):
        claim, records = self.in_flight.pop(which % len(self.in_flight))
        self.delivered |= {record for record in records if record[0] in claim.ends}
        self.ledger.deliver(claim)

    @rule(succeeds=st.booleans())
    def commit(self, succeeds):
        offsets = self.ledger.uncommitted()
        assert offsets.keys() <= self.position.keys()
        assert all(offset >= self.committed[p] for p, offset in offsets.items())
        if succeeds:
            self.committed |= offsets
            self.ledger.confirm(offsets)

    @invariant()
    def nothing_undelivered_can_be_committed(self):
        for partition, end in (self.committed | self.ledger.uncommitted()).items():
            assert all((partition, offset) in self.delivered for offset in range(end))

    @invariant()
    def an_idle_worker_can_commit_all_that_it_read(self):
        if not self.in_flight:
            assert (self.committed | self.ledger.uncommitted()).items() >= self.position.items()


TestLedger = Group.TestCase
