"""JSON records in and out, with the limits that every interface shares."""

import dataclasses
import functools
import json
import math
import re
from typing import Any

from tidegate.errors import BadRecordError

Record = dict[str, Any]

MAX_RECORD_BYTES = 4 * 2**20
# An empty list is two bytes in a record, and some fifty times that in memory.
MAX_CONTAINERS = 200_000

_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)


def _finite(number: str) -> float | None:
    value = float(number)
    return value if math.isfinite(value) else None


# The standard library keeps what faster parsers refuse or round: half an emoji, a 25-digit id.
DECODER = json.JSONDecoder(parse_constant=_finite, parse_float=_finite, strict=False)
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


def too_large() -> BadRecordError:
    return BadRecordError("too_large", f"the record is over {MAX_RECORD_BYTES // 2**20} MiB")


def too_many_parts() -> BadRecordError:
    return BadRecordError("too_large", "the record has hundreds of thousands of parts")


def decode_record(raw: bytes) -> Record:
    if len(raw) > MAX_RECORD_BYTES:
        raise too_large()
    try:
        return parse_record(raw.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BadRecordError("not_utf8", f"byte {error.start} is not UTF-8") from None


def _brackets(text: str) -> int:
    return text.count("[") + text.count("{")


def parse_record(text: str) -> Record:
    if len(text) > MAX_CONTAINERS and _brackets(_STRING.sub("", text)) > MAX_CONTAINERS:
        raise too_many_parts()
    try:
        return as_record(DECODER.decode(text))
    except json.JSONDecodeError as error:
        raise BadRecordError("not_json", f"not JSON at character {error.pos + 1}") from None
    except ValueError:
        raise BadRecordError("too_large", "a number has thousands of digits") from None
    except RecursionError:
        raise BadRecordError("too_deep", "the JSON is nested too deeply") from None


def as_record(value: object) -> Record:
    if not isinstance(value, dict):
        raise BadRecordError("not_an_object", "the record is not a JSON object")
    return value


def to_json(value: object) -> bytes:
    """One line of UTF-8. Half a surrogate pair becomes its JSON escape."""
    return _encode(value).encode("utf-8", "backslashreplace")


def ignoring_unknown_fields[Stored](kind: type[Stored]) -> type[Stored]:
    """Lets a keyword-only dataclass be built from a record that a later release wrote."""
    strict: Any = kind.__init__
    known = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]

    @functools.wraps(strict)
    def tolerant(self: Stored, **record: Any) -> None:
        if not known.issuperset(record):
            record = {name: value for name, value in record.items() if name in known}
        strict(self, **record)

    kind.__init__ = tolerant  # type: ignore[assignment,method-assign]
    return kind
