"""Turns Kafka messages into comments, deletions and dead letters."""

from operator import methodcaller

from confluent_kafka import Message

from tidegate.comment import Comment
from tidegate.errors import BadRecordError
from tidegate.kafka.dead_letter import DeadLetter, place
from tidegate.mapping import Deletion
from tidegate.records import MAX_RECORD_BYTES, Record, decode_record, too_large
from tidegate.settings import Settings

Event = Comment | Deletion | DeadLetter

_SCHEMA_HEADER = "__value_schema_id"
# Python skips its check for a pending error in a method call that has run often, but not in this.
_call_headers = methodcaller("headers")


class MessageReader:
    """Reads plain JSON, and Avro, Protobuf and JSON Schema through a schema registry."""

    def __init__(self, settings: Settings) -> None:
        self._mapping = settings.mapping
        self.registry = None
        if settings.schema_registry.url:
            # Imported here, since its libraries are slow to load.
            from tidegate.kafka.registry import Registry

            self.registry = Registry(settings.schema_registry)

    def read(self, message: Message) -> Event | str:
        """The message's event, or why it is skipped: `tombstone`, `filtered` or `unrecognised`.

        Blocks while a new schema is fetched. Raises `OutageError` while the schema registry
        cannot be reached; read the message again later.
        """
        if (value := message.value()) is None:
            return "tombstone"
        origin = {
            "topic": message.topic(),
            "partition": message.partition(),
            "offset": message.offset(),
        }
        try:
            record = self._decode(message, value)
            event = self._mapping.apply(record, place(origin), origin)
        except BadRecordError as problem:
            return DeadLetter.of(problem, origin)
        if event is None:
            return "filtered" if self._mapping.recognises(record) else "unrecognised"
        if (milliseconds := message.timestamp()[1]) > 0:
            event.time = milliseconds / 1000
        return event

    def _decode(self, message: Message, value: bytes) -> Record:
        if len(value) > MAX_RECORD_BYTES:
            raise too_large()
        if self.registry and (framed := _framed(message, value)):
            return self.registry.decode(framed)
        try:
            return decode_record(value)
        except BadRecordError:
            if not _framed(message, value):
                raise
        raise BadRecordError(
            "no_registry", "the record was written with a schema registry; set schema_registry.url"
        )


def headers_of(message: Message) -> list[tuple[str, str | bytes | None]]:
    """The only safe way to read a message's headers. It has none if a name is not UTF-8.

    The client fails on such a name and keeps a half-built list, which crashes whoever reads it.
    """
    try:
        return _call_headers(message) or []
    except SystemError, UnicodeDecodeError:
        message.set_headers([])
        return []


def _framed(message: Message, value: bytes) -> bytes | None:
    """The value after its schema's id, which a producer puts before it or in a header."""
    header = dict(headers_of(message)).get(_SCHEMA_HEADER)
    if isinstance(header, bytes):
        return header + value
    return value if value[:1] == b"\0" and len(value) >= 5 else None
