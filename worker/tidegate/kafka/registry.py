"""Decodes records whose schemas are in a schema registry, with confluent-kafka's deserializers."""

import io
import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.serde import SchemaId

from tidegate.errors import BadRecordError, OutageError, TidegateError
from tidegate.kafka import avro, protobuf
from tidegate.records import Record, as_record, decode_record
from tidegate.settings.kafka import SchemaRegistryOptions

Decoder = Callable[[bytes], Any]

_NO_SUCH_SCHEMA = (400, 404, 422)
_UNKNOWN_FOR_SECONDS = 10
# A registry's replica may not have a new schema yet. Junk must not cause that wait often.
_LAG_SECONDS, _SECONDS_BETWEEN_WAITS = 1, 60


class Registry:
    """Keeps the schemas that it has fetched, so an outage holds up only records of a new one."""

    def __init__(self, options: SchemaRegistryOptions) -> None:
        try:
            self._client = _Client(options)
        except (ValueError, OSError) as error:
            reason = _without_credentials(str(error))
            raise TidegateError(f"wrong setting schema_registry: {reason}") from None
        self._decoder = lru_cache(1000)(self._new_decoder)
        self._unknown: set[int | str] = set()
        self._unknown_since = self._waited_at = -math.inf

    def verify(self) -> str:
        """Returns its address. Raises `OutageError` unless it answers and accepts this user."""
        self._client.ask(self._client.get_schema_types, ())
        return self._client.address

    def decode(self, framed: bytes) -> Record:
        """Blocks while a new schema is fetched. Raises `BadRecordError` or `OutageError`."""
        try:
            frame = SchemaId("AVRO")  # The id is written in one way for all formats.
            frame.from_bytes(io.BytesIO(framed))
            decoder = self._known_decoder(str(frame.guid) if frame.id is None else frame.id)
            return as_record(decoder(framed))
        except TidegateError:
            raise
        except RecursionError:
            raise BadRecordError("too_deep", "the record is nested too deeply") from None
        except Exception as error:
            # The deserializers raise errors of many kinds, whose messages may quote the record.
            detail = f"the record does not decode with its schema ({type(error).__name__})"
            raise BadRecordError("not_decodable", detail) from None

    def _known_decoder(self, schema_id: int | str) -> Decoder:
        """The first unknown id verifies the registry. For a while, each then costs one request."""
        now = time.monotonic()
        if now - self._unknown_since > _UNKNOWN_FOR_SECONDS:
            self._unknown.clear()
        if now - self._waited_at > _SECONDS_BETWEEN_WAITS and schema_id not in self._unknown:
            with suppress(SchemaRegistryError):
                return self._decoder(schema_id)
            self._waited_at = now
            time.sleep(_LAG_SECONDS)
        if schema_id not in self._unknown:
            try:
                return self._decoder(schema_id)
            except SchemaRegistryError:
                if not self._unknown:
                    self.verify()  # A proxy or a wrong path would say 404 to this too.
                    self._unknown_since = time.monotonic()
                self._unknown.add(schema_id)
        raise BadRecordError(
            "unknown_schema", "the registry lacks the record's schema; check schema_registry.url"
        )

    def _new_decoder(self, schema_id: int | str) -> Decoder:
        schema = self._client.schema(schema_id)
        if schema.schema_type == "PROTOBUF":
            return protobuf.decoder(schema, self._client)
        if schema.schema_type == "JSON":
            # What follows the id is plain JSON, and the mapping is all the validation it needs.
            start = 5 if isinstance(schema_id, int) else 17
            return lambda framed: decode_record(framed[start:])
        return avro.decoder(schema, self._client)


class _Client(SchemaRegistryClient):
    """Raises `OutageError` for every failure but a missing schema, inside deserializers too."""

    def __init__(self, options: SchemaRegistryOptions) -> None:
        url = options.url.get_secret_value() if options.url else ""
        self.address = _without_credentials(url)
        password = options.password.get_secret_value() if options.password else ""
        settings = {
            "url": url,
            "basic.auth.user.info": options.username and f"{options.username}:{password}",
            "ssl.ca.location": options.ca_file and str(options.ca_file),
            "ssl.certificate.location": options.certificate_file and str(options.certificate_file),
            "ssl.key.location": options.key_file and str(options.key_file),
            "timeout": options.timeout_seconds,
            "max.retries": 0,
        }
        super().__init__({key: value for key, value in settings.items() if value is not None})

    def schema(self, schema_id: int | str) -> Schema:
        # `serialized` gives a Protobuf schema as a descriptor, and the others as they are.
        if isinstance(schema_id, int):
            return self.get_schema(schema_id, fmt="serialized")
        return self.get_schema_by_guid(schema_id, fmt="serialized")

    def get_schema(self, *arguments: Any, **options: Any) -> Schema:
        fetch = super().get_schema
        return self.ask(lambda: fetch(*arguments, **options))

    def get_schema_by_guid(self, *arguments: Any, **options: Any) -> Schema:
        fetch = super().get_schema_by_guid
        return self.ask(lambda: fetch(*arguments, **options))

    def get_version(self, *arguments: Any, **options: Any) -> Any:
        fetch = super().get_version
        return self.ask(lambda: fetch(*arguments, **options))

    def ask[Answer](
        self, request: Callable[[], Answer], passed: tuple[int, ...] = _NO_SUCH_SCHEMA
    ) -> Answer:
        """Lets `SchemaRegistryError` through for the HTTP statuses in `passed`."""
        try:
            return request()
        except SchemaRegistryError as error:
            if error.http_status_code in passed:
                raise
            reason = f"it answers HTTP {error.http_status_code}"
            if error.http_status_code in (401, 403):
                reason += "; check schema_registry.username and .password"
        except Exception as error:  # The client's HTTP library differs between its releases.
            reason = _without_credentials(str(error)) or type(error).__name__
        raise OutageError(f"cannot use the schema registry at {self.address}: {reason}")


def _without_credentials(text: str) -> str:
    return re.sub(r"//\S*?@(?![^,\s]*@)", "//", text)
