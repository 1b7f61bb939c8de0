"""Finds which list of a JSON document holds the comments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tidegate.errors import TidegateError
from tidegate.files.readers.json_cursor import JsonCursor
from tidegate.files.readers.rows import NoTextColumnError, column_key, shown_names
from tidegate.mapping import look_up

TOP_LEVEL = "."
MAX_DEPTH = 16

_MOST_LISTS = 100
# Only under these names is an empty list, or one of strings, taken for comments.
_USUAL_LISTS = {"comments", "messages", "posts", "tweets", "data", "items", "results"}


@dataclass
class _List:
    comments: int = 0
    columns: Sequence[str] = ()
    """The keys of its first object without a text."""


class ListSurvey:
    """A list's path is its keys joined by dots. A list on the way to it adds nothing to that."""

    def __init__(self, text_columns: Sequence[str]) -> None:
        self._text_columns = text_columns
        self._text_keys = set(map(column_key, text_columns))
        self._lists: dict[str, _List] = {}
        self._values = 0
        self._has_own_text = False

    @property
    def is_plain_record(self) -> bool:
        """Whether the values so far hold no list that could be meant in their place."""
        if self._has_own_text:
            return self._values > 1 or not any(found.comments for found in self._lists.values())
        return not self._lists

    def read(self, cursor: JsonCursor) -> None:
        """Go through top-level values, until they end or prove to be the comments themselves."""
        while cursor.next_character():
            self._values += 1
            if self._values > 1 and self._has_own_text:
                return
            value = cursor.peek()
            self._has_own_text |= bool(value and self._has_text(value.parsed, str))
            self._walk(cursor, (), 0)

    def choice(self) -> str:
        """The path of the comments. Raises `TidegateError` unless just one could be meant."""
        if self.is_plain_record:
            return TOP_LEVEL
        paths = [path for path, found in self._lists.items() if found.comments]
        if len(paths) + self._has_own_text > 1:
            own = f", or {TOP_LEVEL} for the object's own text" if self._has_own_text else ""
            raise TidegateError(
                f"has several places that could hold the comments ({shown_names(paths)}{own}); "
                "choose with --comments-at"
            )
        if paths:
            return paths[0]
        empty = [path for path, found in self._lists.items() if not found.columns]
        # Beside a list of something, an empty `messages` may be an API's warnings.
        for path in empty:
            if len(empty) == len(self._lists) or _last_key(path) == "comments":
                return path
        if self._values > 1:
            return TOP_LEVEL
        filled = [path for path in self._lists if path not in empty]
        error = NoTextColumnError(self._lists[max(filled, key=_is_usual)].columns)
        if empty:
            raise TidegateError(f"{error}, or choose the empty {empty[0]} with --comments-at")
        raise error

    def _walk(self, cursor: JsonCursor, keys: tuple[str, ...], depth: int) -> None:
        opening = cursor.next_character()
        if opening == "{" and depth < MAX_DEPTH:
            for key in cursor.members():
                self._walk(cursor, (*keys, key), depth + 1)
        elif opening == "[" and depth < MAX_DEPTH:
            self._walk_list(cursor, keys, depth)
        else:
            cursor.take()

    def _walk_list(self, cursor: JsonCursor, keys: tuple[str, ...], depth: int) -> None:
        path = ".".join(keys)
        found = self._lists.get(path) or _List()
        is_usual = _is_usual(path)
        for _ in cursor.items():
            value = cursor.peek()
            item = value and value.parsed
            if value and (self._has_text(item, str, list) or (is_usual and isinstance(item, str))):
                found.comments += 1
                cursor.skip(value)
                continue
            if isinstance(item, dict) and not found.columns:
                found.columns = list(item)
            self._walk(cursor, keys, depth + 1)
        room = _MOST_LISTS * (2 if found.comments else 1)
        if keys and (is_usual or found.comments or found.columns) and len(self._lists) < room:
            self._lists[path] = found

    def _has_text(self, item: Any, *kinds: type) -> bool:
        if not isinstance(item, dict):
            return False
        return any(isinstance(look_up(item, path), kinds) for path in self._text_columns) or any(
            isinstance(value, kinds) and column_key(key) in self._text_keys
            for key, value in item.items()
        )


def _is_usual(path: str) -> bool:
    return _last_key(path) in _USUAL_LISTS


def _last_key(path: str) -> str:
    return column_key(path.rpartition(".")[2])
