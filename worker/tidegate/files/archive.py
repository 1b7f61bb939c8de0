"""Files as one numbered sequence of comments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from tidegate.comment import Comment
from tidegate.errors import BadRecordError, TidegateError
from tidegate.files.columns import Columns
from tidegate.files.opening import InputFile
from tidegate.files.readers import read_rows
from tidegate.files.readers.rows import ReadOptions
from tidegate.files.sources import list_sources
from tidegate.mapping import Deletion, RecordMapping
from tidegate.records import Record


class Entry(NamedTuple):
    id: str
    """The row's own if that can be read; else its number, from 1 through all the files."""
    origin: dict[str, Any]
    record: Record
    event: Comment | Deletion | BadRecordError | None
    """None for a row that the mapping filters out."""


@dataclass(frozen=True)
class Shard:
    """Every `of`-th row, starting at row `first` (from 0)."""

    first: int = 0
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> Shard:
        first, _, of = text.partition("/")
        if not (first.isdecimal() and of.isdecimal() and int(first) < int(of)):
            raise TidegateError("--shard is I/N, with I from 0 to N-1: 0/4, 1/4, 2/4, 3/4")
        return cls(int(first), int(of))


class Archive:
    def __init__(
        self,
        paths: Sequence[Path],
        mapping: RecordMapping | None = None,
        options: ReadOptions | None = None,
        shard: Shard | None = None,
    ) -> None:
        self.mapping = mapping or RecordMapping()
        self.options = options or ReadOptions()
        if self.mapping.text:
            self.options = replace(self.options, text_columns=(self.mapping.text,))
        self.shard = shard or Shard()
        format = self.options.format or ("json" if self.options.comments_at else None)
        self._sources = list_sources(paths, format)
        # A zip file counts once, however many of its members are read.
        self.files = [
            source.path
            for before, source in pairwise([None, *self._sources])
            if source and not (before and source.member and before.path == source.path)
        ]
        self.is_rereadable = all(source.version for source in self._sources)
        self.size = sum(file.stat().st_size for file in self.files) if self.is_rereadable else None
        self._bytes_before = 0
        self._open: InputFile | None = None

    def bytes_read(self) -> int:
        """Roughly how much of `size` is done."""
        return self._bytes_before + (self._open.position if self._open else 0)

    def entries(self, skip: int = 0) -> Iterator[Entry]:
        """This shard's rows, after the first `skip` of them.

        Raises `TidegateError` for a file that cannot be read, or that has changed.
        """
        if self.is_rereadable:
            # A fault in the last file should not wait hours to be found.
            for source in self._sources[1:]:
                Columns(self.mapping, read_rows(source, self.options), source)
        number = 0
        wanted = self.shard.first + skip * self.shard.of + 1
        for source in self._sources:
            rows = read_rows(source, self.options, self._on_open)
            columns, name = Columns(self.mapping, rows, source), str(source)
            for place, record in chain(columns.head, rows):
                number += 1
                if number == wanted:
                    wanted += self.shard.of
                    yield self._entry(number, {"file": name, "place": place}, record, columns)

    def _on_open(self, file: InputFile) -> None:
        if self._open and self._open.name != file.name:
            self._bytes_before += self._open.position
        self._open = file

    def _entry(
        self, number: int, origin: dict[str, Any], record: Record | BadRecordError, columns: Columns
    ) -> Entry:
        if isinstance(record, BadRecordError):
            return Entry(str(number), origin, {}, record)
        try:
            columns.prepare(record)
            event = columns.mapping.apply(record, str(number), origin)
        except BadRecordError as problem:
            return Entry(_id_of(record, number, columns.mapping), origin, record, problem)
        mapping = columns.mapping
        if isinstance(event, Comment) and mapping.keep != self.mapping.keep:
            names = zip(self.mapping.keep, mapping.keep, strict=True)
            event.fields = {asked: event.fields[found] for asked, found in names}
        return Entry(event.id if event else _id_of(record, number, mapping), origin, record, event)


def _id_of(record: Record, number: int, mapping: RecordMapping) -> str:
    try:
        return mapping.id_of(record, str(number))
    except BadRecordError:
        return str(number)
