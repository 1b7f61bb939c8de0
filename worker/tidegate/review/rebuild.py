"""Restores the queue from Kafka: verdicts say what was queued, decisions what has left."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from tidegate.comment import Comment
from tidegate.errors import BadRecordError
from tidegate.kafka.clients import Kafka
from tidegate.kafka.messages import MessageReader
from tidegate.kafka.scan import scan
from tidegate.mapping import Deletion
from tidegate.policy import Policy
from tidegate.records import decode_record
from tidegate.review.decision import Decision
from tidegate.review.item import Item, kind_of
from tidegate.review.outbox import Outbox
from tidegate.review.past import read_past, record_key, seconds
from tidegate.review.queue import ReviewQueue
from tidegate.settings import Settings
from tidegate.text.passages import Span
from tidegate.verdict import Verdict

Place = tuple[int, int]
"""A partition and an offset."""


def rebuild(
    settings: Settings, queue: ReviewQueue, policy: Policy, find_worst: Callable[[str], Span | None]
) -> Counter[str]:
    """Safe beside running workers, and safe to repeat. Returns counts of what happened."""
    kafka, outbox = Kafka(settings), Outbox.connect(settings, queue)
    outbox.send_decisions()
    past = read_past(_records(kafka, settings, settings.topics.decisions, Decision))
    counts: Counter[str] = Counter(restored=0, already_queued=0, too_old=0, text_gone=0)

    # 1. Find the verdicts that are owed a review. Of a repeated one, the first starts its clock.
    owed: dict[tuple[str, str], Verdict] = {}
    for verdict in _records(kafka, settings, settings.topics.verdicts, Verdict):
        if kind_of(verdict, settings.review, policy) and not past.closes(verdict):
            owed.setdefault(record_key(verdict), verdict)
    oldest = time.time() - settings.review.expire_hours * 3600
    too_old = [verdict for verdict in owed.values() if seconds(verdict.time) < oldest]
    # By topic, since a backfill's workers may share the verdicts topic.
    wanted: dict[str, dict[Place, Verdict]] = defaultdict(dict)
    for verdict in owed.values():
        if seconds(verdict.time) < oldest:
            continue
        if (origin := verdict.origin) and "offset" in origin:
            wanted[origin["topic"]][origin["partition"], origin["offset"]] = verdict
        else:
            counts["not_from_kafka"] += 1

    # 2. Read their comments, and the edits and deletes of those.
    def item(comment: Comment, verdict: Verdict) -> Item:
        kind = kind_of(verdict, settings.review, policy)
        made = Item.of(comment, verdict, kind, policy, find_worst)
        return replace(made, arrived=seconds(verdict.time))

    names = {verdict.id for verdict in owed.values()} | past.known_versions().keys()
    items: list[Item] = []
    deletions: list[Deletion] = []
    for topic in {settings.topics.comments, *wanted}:
        first_verdicts: dict[str, Verdict] = {}
        for event, own in _events(kafka, settings, topic, wanted[topic], names):
            if isinstance(event, Deletion):
                deletions.append(event)
            elif own:
                first_verdicts.setdefault(event.id, own)
                items.append(item(event, own))
            elif first := first_verdicts.get(event.id):
                edit = replace(first, verdict_id=event.identity, action="allow")
                items.append(Item.of(event, edit, None, policy))
        counts["text_gone"] += len(wanted[topic])

    # 3. Tell the queue what is erased and what is decided, before it is given any text.
    past.restore(queue, deletions)

    # 4. Queue the rest. What is past its time gets its `expired` decision.
    counts["restored"] = queue.add(items)
    counts["already_queued"] = sum(one.kind is not None for one in items) - counts["restored"]
    counts["too_old"] = len(too_old)
    queue.add([item(Comment(v.id, "", origin=v.origin, time=0), v) for v in too_old])
    outbox.send_decisions()
    return counts


def _records[Stored: (Decision, Verdict)](
    kafka: Kafka, settings: Settings, topic: str, kind: type[Stored]
) -> Iterator[Stored]:
    for message in scan(kafka, settings.group, topic):
        try:
            record = kind(**decode_record(message.value() or b""))
        except BadRecordError, TypeError:  # It is not one of Tidegate's.
            continue
        yield record


def _events(
    kafka: Kafka,
    settings: Settings,
    topic: str,
    wanted: dict[Place, Verdict],
    names: Collection[str],
) -> Iterator[tuple[Comment | Deletion, Verdict | None]]:
    """The events about the named comments. Each verdict that is found is taken out of `wanted`."""
    # A delete can be anywhere, but a comment's edits follow it in its partition.
    starts: dict[int, int] = {}
    for partition, offset in wanted:
        starts[partition] = min(offset, starts.get(partition, offset))
    reads_all = bool(settings.mapping.delete_when and names)
    if not (reads_all or starts):
        return
    reader = MessageReader(settings)
    for message in scan(kafka, settings.group, topic, starts=None if reads_all else starts):
        event, place = reader.read(message), (message.partition() or 0, message.offset() or 0)
        if isinstance(event, Comment) and place in wanted:
            if wanted[place].verdict_id == event.identity:
                yield event, wanted.pop(place)
        elif isinstance(event, Comment | Deletion) and event.id in names:
            yield event, None
