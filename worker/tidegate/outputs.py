"""Delivers a batch's results to every output."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby

from prometheus_client import CollectorRegistry

from tidegate.comment import Comment
from tidegate.health import Health
from tidegate.kafka.clients import Kafka
from tidegate.kafka.dead_letter import DeadLetter, place
from tidegate.kafka.sender import Outgoing, Sender
from tidegate.mapping import Deletion
from tidegate.moderator import Moderator
from tidegate.outages import Pause, persist
from tidegate.periodic import repeating
from tidegate.review.attribution import worst_spans
from tidegate.review.item import Item, is_counted, kind_of
from tidegate.review.metrics import QueueMetrics
from tidegate.review.outbox import Outbox
from tidegate.review.queue import ReviewQueue, requests_by_call
from tidegate.review.waiting import WaitingComments
from tidegate.settings import Settings
from tidegate.text.passages import Span
from tidegate.verdict import Verdict

Result = tuple[Comment, Verdict] | Deletion | DeadLetter


class Outputs:
    """A shadow worker has no queue, and writes verdicts alone to a topic of its own."""

    def __init__(
        self, settings: Settings, sender: Sender, queue: ReviewQueue | None, moderator: Moderator
    ) -> None:
        self._topics = settings.topics
        self._shadow = settings.shadow
        self._verdicts = self._topics.verdicts + ("-shadow" if self._shadow else "")
        self._options = settings.review
        self._raises_alerts = settings.mapping.raises_alerts
        self._sender = sender
        self._queue = queue
        self._moderator = moderator
        self.waiting = queue and WaitingComments(queue)

    def topics(self) -> list[str]:
        others = [self._topics.flags, self._topics.dead_letters, self._topics.decisions]
        others += [self._topics.alerts] if self._raises_alerts else []
        return [self._verdicts, *([] if self._shadow else others)]

    def deliver(self, results: Sequence[Result], pause: Callable[[str], Pause]) -> None:
        """Returns only when every output has acknowledged, however long that takes.

        The caller commits the offsets after this, and never before. Safe to call from several
        threads, though only the results of one call keep their order.
        """
        # 1. Start the verdicts, flags and dead letters on their way.
        acknowledged = self._sender.send(
            [out for result in results for out in self._records(result)]
        )
        # 2. Queue, count and withdraw comments, in the order of their records.
        if self._queue:
            self._change_queue(self._queue, results, pause)
        # 3. Wait for Kafka.
        persist(acknowledged, pause("kafka"))

    def _records(self, result: Result) -> list[Outgoing]:
        if isinstance(result, tuple):
            verdict = result[1]
            record = Outgoing.of(self._verdicts, verdict.id, vars(verdict))
            if verdict.action == "flag" and not self._shadow:
                return [record, record._replace(topic=self._topics.flags)]
            return [record]
        if isinstance(result, DeadLetter) and not self._shadow:
            key = result.id or place(result.origin)
            return [Outgoing.of(self._topics.dead_letters, key, vars(result))]
        return []

    def _change_queue(
        self, queue: ReviewQueue, results: Sequence[Result], pause: Callable[[str], Pause]
    ) -> None:
        changes: list[Item | Deletion] = []
        for result in results:
            if isinstance(result, Deletion):
                changes.append(result)
            elif isinstance(result, tuple) and (item := self._item(*result, pause)):
                changes.append(item)
        for _, group in groupby(changes, type):
            run = list(group)
            # Each call is repeated alone, or a retry would bring back what earlier ones shed.
            for requests in requests_by_call([one for one in run if isinstance(one, Item)]):
                persist(partial(queue.add_requests, requests), pause("redis"))
            if deletions := [one for one in run if isinstance(one, Deletion)]:
                persist(partial(queue.withdraw, deletions), pause("redis"))

    def _item(
        self, comment: Comment, verdict: Verdict, pause: Callable[[str], Pause]
    ) -> Item | None:
        """None for most comments, which the queue has no need to hear of."""
        assert self.waiting
        policy = self._moderator.policy
        local = policy.of(comment.community)
        if kind := kind_of(verdict, self._options, local):
            self.waiting.add(verdict.verdict_id)
        elif not (verdict.verdict_id in self.waiting or is_counted(comment, verdict, local)):
            return None

        def find_worst(text: str) -> Span | None:
            return persist(lambda: worst_spans(self._moderator, [text])[0], pause("model"))

        return Item.of(comment, verdict, kind, policy, find_worst)


@contextmanager
def open_outputs(
    settings: Settings,
    kafka: Kafka,
    moderator: Moderator,
    registry: CollectorRegistry,
    health: Health,
) -> Iterator[Outputs]:
    """Connect to Kafka and Redis, or raise. Until the end, decisions and alerts are sent on."""
    sender = Sender(kafka)
    queue = None if settings.shadow else ReviewQueue.connect(settings)
    outputs = Outputs(settings, sender, queue, moderator)
    kafka.require_topics(sender.producer, outputs.topics())
    with ExitStack() as stack:
        if queue and (waiting := outputs.waiting):
            outbox, metrics = Outbox(queue, sender, settings.topics), QueueMetrics(registry)
            waiting.refresh()

            def keep_up() -> None:
                waiting.refresh()
                outbox.send_decisions()
                if settings.mapping.raises_alerts:
                    outbox.send_alerts()
                metrics.show(queue.stats())

            stack.enter_context(repeating("queue", keep_up, 1, health.obstacles))
        yield outputs
