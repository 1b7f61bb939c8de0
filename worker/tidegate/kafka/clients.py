"""Kafka clients with safe settings, and the checks that they pass at start."""

import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from tidegate.errors import OutageError, TidegateError
from tidegate.settings import Settings

log = structlog.get_logger()

_CONNECT_SECONDS = 8
_CONSUMER = {
    "auto.offset.reset": "earliest",
    "queued.max.messages.kbytes": 16384,
    "fetch.max.bytes": 8 * 2**20,
    "fetch.wait.max.ms": 50,
    "fetch.queue.backoff.ms": 20,
    "reconnect.backoff.max.ms": 2000,
}
# Under KIP-848 the broker sets these, and the client refuses them.
_CLASSIC_GROUP = {
    "partition.assignment.strategy": "cooperative-sticky",
    "heartbeat.interval.ms": 500,
}
# Kafka takes 9 seconds to replace a crashed coordinator, and a shorter session would end meanwhile.
# A longer one would delay the takeover of a killed worker's partitions.
_SESSION_MS = 13_000
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # As Java's clients, so that topics can be joined by key.
    "compression.type": "lz4",
    "linger.ms": 2,
    "reconnect.backoff.max.ms": 2000,
}
_REQUIRED = {
    "enable.auto.commit": {"false"},
    "enable.auto.offset.store": {"false"},
    "delivery.report.only.error": {"false"},
    "acks": {"all", "-1", "1"},
    "request.required.acks": {"all", "-1", "1"},
}


class NotAllowedError(TidegateError):
    """Kafka's ACLs keep this user from a topic."""


class Kafka:
    """Makes clients for one cluster, and keeps its secrets out of their messages."""

    def __init__(self, settings: Settings) -> None:
        self._own = {key: value.get_secret_value() for key, value in settings.kafka.items()}
        self.brokers = settings.brokers or self._own.get("bootstrap.servers", "")
        if not self.brokers:
            raise TidegateError("give Kafka's address: --brokers HOST:PORT or TIDEGATE_BROKERS")
        if "@" in self.brokers:
            raise TidegateError(
                "--brokers takes no credentials; set sasl.username and sasl.password"
            )
        for key in self._own.keys() & _REQUIRED.keys():
            if self._own[key].lower() not in _REQUIRED[key]:
                raise TidegateError(f"the Kafka setting {key}={self._own[key]} could lose comments")
        self._is_classic = self._own.get("group.protocol", "classic") == "classic"
        strategy = self._own.get("partition.assignment.strategy", "cooperative")
        self.is_cooperative = not self._is_classic or "cooperative" in strategy
        if "group.id" in self._own:
            raise TidegateError(
                "name the consumer group with --group, not the Kafka setting group.id"
            )
        self.dead_letters = None if settings.shadow else settings.topics.dead_letters
        """The topic for dead letters. A shadow worker writes none."""
        self._last_error = ""
        self._connected = False
        self.fatal: TidegateError | None = None
        """Set once a client can never work again."""

    @property
    def largest_record(self) -> int:
        return int(self._own.get("message.max.bytes", 1_000_000))

    def producer(self, **fixed: Any) -> Producer:
        return self._open(Producer, _PRODUCER, fixed)

    def admin(self) -> AdminClient:
        return self._open(AdminClient, {"allow.auto.create.topics": False}, {})

    def consumer(self, group: str, **fixed: Any) -> Consumer:
        fixed |= {"group.id": group, "enable.auto.commit": False, "enable.auto.offset.store": False}
        if not self._is_classic:
            return self._open(Consumer, _CONSUMER, fixed)
        # librdkafka refuses a session that is longer than the poll interval.
        interval = self._own.get("max.poll.interval.ms", "")
        session = min(_SESSION_MS, int(interval)) if interval.isdecimal() else _SESSION_MS
        defaults = _CONSUMER | _CLASSIC_GROUP | {"session.timeout.ms": session}
        return self._open(Consumer, defaults, fixed)

    def poll(self, client: Consumer | Producer, seconds: float) -> None:
        """Run the client's callbacks. A fatal error is kept in `fatal`, not raised."""
        try:
            client.poll(seconds)
        except KafkaException as error:
            self._on_error(error.args[0])

    def partitions(self, client: Consumer | Producer, topic: str) -> list[int]:
        """Empty if there is no such topic. A producer's asking creates it where the broker may."""
        try:
            found = client.list_topics(topic, timeout=_CONNECT_SECONDS).topics[topic]
        except KafkaException as error:
            self.poll(client, 0)
            reason = self._last_error or error.args[0].str()
            raise OutageError(f"cannot reach Kafka at {self.brokers}: {reason}") from None
        self._connected = True
        if found.error and found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise NotAllowedError(f"Kafka does not allow this user to use the topic {topic}")
        return sorted(found.partitions)

    def require_topics(
        self, client: Consumer | Producer, topics: Iterable[str], patience: float = 20
    ) -> None:
        """Wait a little for missing topics, which are often being created alongside."""
        deadline = time.monotonic() + patience
        for topic in topics:
            waited = False
            while not self.partitions(client, topic):
                if time.monotonic() > deadline:
                    raise TidegateError(
                        f"the topic {topic} does not exist on {self.brokers}; create it"
                    )
                if not waited:
                    log.warning("waiting for a topic that does not exist", topic=topic)
                waited = True
                time.sleep(0.25)

    def _open[Client: (Consumer, Producer, AdminClient)](
        self, kind: Callable[..., Client], defaults: dict[str, Any], fixed: dict[str, Any]
    ) -> Client:
        lines = logging.Logger("librdkafka", logging.DEBUG)
        lines.addFilter(self._on_line)
        fixed = fixed | {
            "bootstrap.servers": self.brokers,
            "error_cb": self._on_error,
            "logger": lines,
        }
        try:
            return kind({"client.id": "tidegate"} | defaults | self._own | fixed)
        except (KafkaException, ValueError, TypeError) as error:
            reason = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            raise TidegateError(f"wrong Kafka setting: {self._scrub(reason)}") from None

    def _on_line(self, line: logging.LogRecord) -> bool:
        """Relays librdkafka's own warnings, such as offsets that retention has overtaken."""
        message = self._scrub(line.getMessage())
        # The error callback repeats failures; and one table of settings serves both clients.
        is_news = line.levelno >= logging.WARNING and not message.startswith(("FAIL", "CONFWARN"))
        if "debug" in self._own or (is_news and self._connected):
            log.warning("librdkafka", message=message)
        return False

    def _on_error(self, error: KafkaError) -> None:
        message = self._scrub(error.str())
        if error.fatal() and error.code() == KafkaError.CLUSTER_AUTHORIZATION_FAILED:
            self.fatal = NotAllowedError(
                "Kafka does not allow this user to write; `tidegate check` names the ACLs to add"
            )
        elif error.fatal():
            self.fatal = TidegateError(f"Kafka reported a fatal error: {message}")
        elif error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = message
            if self._connected:
                log.warning("kafka error", error=message)

    def _scrub(self, message: str) -> str:
        for key, value in self._own.items():
            if value and any(word in key for word in ("password", "secret", "pem", "config")):
                message = message.replace(value, "***")
        return " ".join(message.split())
