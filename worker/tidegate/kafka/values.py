"""Turns what Avro and Protobuf decode into the values that JSON has, for the mapping."""

import base64
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, time
from typing import Any

from google.protobuf.json_format import Error, MessageToDict  # type: ignore[import-untyped]
from google.protobuf.message import Message  # type: ignore[import-untyped]

from tidegate.records import MAX_CONTAINERS, too_many_parts


def plain(value: Any) -> Any:
    """Raises `RecursionError` if it is nested too deeply, and `BadRecordError` if it is huge."""
    return _plain(value, itertools.count())


def _plain(value: Any, parts: Iterator[int]) -> Any:
    if next(parts) > MAX_CONTAINERS:
        raise too_many_parts()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return {str(key): _plain(item, parts) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [_plain(item, parts) for item in value]
    if isinstance(value, Message):
        return _message(value, parts)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _message(message: Any, parts: Iterator[int]) -> Any:
    """Unlike Protobuf's JSON form, this keeps text that is held as bytes readable."""
    if message.DESCRIPTOR.file.name == "google/protobuf/wrappers.proto":
        return _plain(message.value, parts)
    if message.DESCRIPTOR.file.package == "google.protobuf":
        try:
            return MessageToDict(message, descriptor_pool=message.DESCRIPTOR.file.pool)
        except Error, TypeError, ValueError:  # An impossible time, or an `Any` of unknown type.
            return None
    return {field.name: _field(message, field, parts) for field in message.DESCRIPTOR.fields}


def _field(message: Any, field: Any, parts: Iterator[int]) -> Any:
    is_unset = field.has_presence and not message.HasField(field.name)
    value = _plain(None if is_unset else getattr(message, field.name), parts)
    if not field.enum_type:
        return value
    names = {choice.number: choice.name for choice in field.enum_type.values}
    return [names.get(n, n) for n in value] if isinstance(value, list) else names.get(value, value)
