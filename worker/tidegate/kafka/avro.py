"""Reads Avro within the limits on a record. Importing it sets up fastavro for the whole process."""

import io
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from fastavro import _read_common
from fastavro.read import LOGICAL_READERS

from tidegate.kafka.values import plain
from tidegate.records import MAX_CONTAINERS, too_many_parts

# The time to convert a decimal grows with the square of its length.
_MAX_DECIMAL_BYTES = 1024


def decoder(schema: Schema, client: SchemaRegistryClient) -> Callable[[bytes], Any]:
    """Blocks while the schema's references are fetched."""
    deserialize = AvroDeserializer(client, schema, conf={"schema.id.deserializer": _payload})
    return lambda framed: plain(deserialize(framed))


class _BoundedReading(io.BytesIO):
    """Stops Avro's reader before a record of tiny parts has filled the memory."""

    _reads = 0

    def read(self, size: int | None = -1) -> bytes:
        self._reads += 1
        if self._reads > MAX_CONTAINERS:
            raise too_many_parts()
        return super().read(size)


def _payload(framed: bytes, _: object, frame: SchemaId) -> io.BytesIO:
    reading = _BoundedReading if len(framed) > MAX_CONTAINERS else io.BytesIO
    return frame.from_bytes(reading(framed))


def _tolerant(convert: Callable[..., Any]) -> Callable[..., Any]:
    """A logical type's reader, made so that one odd field does not cost the whole record."""

    def read(written: Any, *schemas: Any) -> Any:
        if isinstance(written, bytes) and len(written) > _MAX_DECIMAL_BYTES:
            return None
        try:
            return convert(written, *schemas)
        except ArithmeticError, ValueError:
            return written

    return read


LOGICAL_READERS.update({name: _tolerant(convert) for name, convert in LOGICAL_READERS.items()})
# Items that take no bytes, such as nulls, are never read, so `_BoundedReading` cannot count them.
# fastavro's own setting for this is an environment variable, which it reads only on import.
_read_common.MAX_ZERO_BYTE_ITEMS = MAX_CONTAINERS
