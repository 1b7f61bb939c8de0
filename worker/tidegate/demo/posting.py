"""Sends a typed comment through the demo's Kafka and worker."""

import secrets
import time

from tidegate.errors import OutageError
from tidegate.kafka.clients import Kafka
from tidegate.kafka.scan import scan
from tidegate.kafka.sender import Outgoing, Sender
from tidegate.policy import Policy
from tidegate.records import decode_record
from tidegate.review.item import kind_of
from tidegate.review.queue import ReviewQueue
from tidegate.settings import Settings
from tidegate.verdict import Verdict

_PATIENCE_SECONDS = 30
_VERDICTS_READ = 20


class Poster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kafka = Kafka(settings)
        self._sender = Sender(self._kafka)
        self._queue = ReviewQueue.connect(settings)

    def post(self, text: str) -> Verdict:
        """Blocks until the worker has written its verdict, and queued it if it needs review."""
        name, topics = f"typed-{secrets.token_hex(3)}", self._settings.topics
        self._sender.send([Outgoing.of(topics.comments, name, {"id": name, "text": text})])()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            messages = scan(self._kafka, "demo", topics.verdicts, last=_VERDICTS_READ)
            for verdict in [Verdict(**decode_record(one.value() or b"")) for one in messages]:
                is_owed = kind_of(verdict, self._settings.review, Policy())
                if verdict.id == name and (not is_owed or self._queue.find(name).versions):
                    return verdict
            time.sleep(0.05)
        raise OutageError("the demo's worker gave no verdict")
