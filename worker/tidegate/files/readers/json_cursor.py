"""Moves through JSON of any size in flat memory.

Streaming parsers built on yajl damage half an emoji and refuse long ids, so the standard
decoder reads each value from a sliding buffer.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tidegate.records import DECODER, MAX_RECORD_BYTES

_BETWEEN_VALUES = re.compile(r"[\s,]*")
_SMALL = 2**16


class NotJsonError(Exception):
    """The text is cut off or malformed, or a value is over the limit on a record."""


class Value(NamedTuple):
    parsed: Any
    source: str


class JsonCursor:
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._buffer = ""
        self._at = 0

    def next_character(self) -> str:
        """What the next value or closing bracket starts with; empty at the end of the text."""
        while True:
            self._at = _BETWEEN_VALUES.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def peek(self) -> Value | None:
        """The next value, without moving past it. None if it is too large or is not JSON."""
        self.next_character()
        while True:
            try:
                parsed, end = DECODER.raw_decode(self._buffer, self._at)
            except ValueError, RecursionError:
                if len(self._buffer) - self._at > MAX_RECORD_BYTES or not self._read_more():
                    return None
                continue
            # A number at the buffer's end may go on in the next chunk.
            is_whole = isinstance(parsed, dict | list | str) or len(self._buffer) - end > 2
            source = self._buffer[self._at : end]
            if is_whole or not self._read_more():
                return Value(parsed, source)

    def skip(self, value: Value) -> None:
        """Move past the value that `peek` just gave."""
        self._at += len(value.source)

    def take(self) -> Value:
        if (value := self.peek()) is None:
            raise NotJsonError
        self.skip(value)
        return value

    def items(self) -> Iterator[None]:
        """Enter a list, and stop before each item. The caller moves past it."""
        return self._inside("]")

    def members(self) -> Iterator[str]:
        """Enter an object, and stop before each key's value. The caller moves past it."""
        for _ in self._inside("}"):
            key = self.take().parsed
            if not isinstance(key, str) or self.next_character() != ":":
                raise NotJsonError
            self._at += 1
            yield key

    def _inside(self, closing: str) -> Iterator[None]:
        self._at += 1
        while (character := self.next_character()) != closing:
            if not character:
                raise NotJsonError
            yield
        self._at += 1

    def _read_more(self) -> bool:
        """A large value's text is doubled, so that it is decoded only a few times."""
        parts = [self._buffer[self._at :]]
        added = 0
        for chunk in self._chunks:
            parts.append(chunk)
            added += len(chunk)
            if added and (len(parts[0]) < _SMALL or added >= len(parts[0])):
                break
        self._buffer, self._at = "".join(parts), 0
        return bool(added)
