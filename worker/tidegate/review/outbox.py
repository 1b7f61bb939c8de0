"""Carries decisions and alerts from the queue's outboxes to Kafka."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from tidegate.errors import OutageError
from tidegate.kafka.clients import Kafka
from tidegate.kafka.sender import Outgoing, Sender
from tidegate.review.alert import Alert
from tidegate.review.decision import Decision
from tidegate.review.queue import ReviewQueue
from tidegate.settings import Settings
from tidegate.settings.kafka import Topics

_PATIENCE_SECONDS = 1.5


class Outbox:
    """At least once: Redis lets go of an entry only after Kafka has acknowledged it."""

    def __init__(self, queue: ReviewQueue, sender: Sender, topics: Topics) -> None:
        self._queue = queue
        self._sender = sender
        self._topics = topics
        self._threads = ThreadPoolExecutor(8, "tidegate-outbox")
        self._is_stalled = False

    @classmethod
    def connect(cls, settings: Settings, queue: ReviewQueue) -> Outbox:
        kafka = Kafka(settings)
        sender = Sender(kafka)
        kafka.require_topics(sender.producer, [settings.topics.decisions])
        return cls(queue, sender, settings.topics)

    def send_now(self, entries: Sequence[str]) -> bool:
        """True once Kafka has these decisions. Otherwise they go with a later `send_decisions`.

        It waits briefly, and not at all while an earlier wait is unanswered.
        """
        if self._is_stalled:
            return False
        sending = self._threads.submit(self._send, "outbox", entries)
        try:
            sending.result(_PATIENCE_SECONDS)
        except OutageError, TimeoutError:
            self._is_stalled = True
            sending.add_done_callback(lambda done: None if done.exception() else self._recover())
            return False
        return True

    def send_decisions(self) -> None:
        """End what has expired, and send every decision that is due. May raise `OutageError`."""
        self._queue.sweep()
        self._send_due("outbox")

    def send_alerts(self) -> None:
        self._send_due("alerts")

    def _send_due(self, outbox: Literal["outbox", "alerts"]) -> None:
        while entries := self._queue.script.call("unsent", outbox=outbox):
            self._send(outbox, entries)
        # Another process may have sent what this one was waiting for.
        if self._is_stalled and not self._queue.stats().unreported:
            self._recover()

    def _send(self, outbox: Literal["outbox", "alerts"], entries: Sequence[str]) -> None:
        if outbox == "alerts":
            alerts = map(Alert.from_entry, entries)
            records = [Outgoing.of(self._topics.alerts, a.alert_id, vars(a)) for a in alerts]
        else:
            decisions = map(Decision.from_entry, entries)
            records = [Outgoing.of(self._topics.decisions, d.id, vars(d)) for d in decisions]
        self._sender.send(records)()
        self._queue.script.call("sent", outbox=outbox, entries=entries)
        self._recover()

    def _recover(self) -> None:
        self._is_stalled = False
