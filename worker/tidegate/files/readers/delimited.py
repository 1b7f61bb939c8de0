"""CSV and TSV, with whichever separator the header uses."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from io import BufferedReader
from itertools import chain, islice

from tidegate.errors import BadRecordError
from tidegate.files.readers.lines import check_text, look_ahead, text_lines
from tidegate.files.readers.rows import NoTextColumnError, ReadOptions, Row
from tidegate.files.readers.table import (
    HEADER_SEARCH_ROWS,
    column_names,
    find_header,
    name_cells,
    width,
)
from tidegate.records import MAX_RECORD_BYTES, too_large

_SEPARATORS = ",;\t|"
# Decoded text never holds these halves of surrogate pairs.
_NO_SEPARATOR = "\ud800"
_RETURN = "\ud801"
_ID = re.compile(r"[^\s\d]*\d\S*")

csv.field_size_limit(2 * MAX_RECORD_BYTES)


def read_delimited(stream: BufferedReader, options: ReadOptions) -> Iterator[Row]:
    lines = text_lines(stream, options.encoding)
    head = list(islice(lines, look_ahead(stream, options, HEADER_SEARCH_ROWS)))
    return table_rows(head, lines, options)


def table_rows(head: list[str], lines: Iterator[str], options: ReadOptions) -> Iterator[Row]:
    """`head` is the first lines. Only a pipe's may be fewer than a header is searched for in."""
    if not (options.is_pipe and _has_header(head, options)):
        head = [*head, *islice(lines, HEADER_SEARCH_ROWS - len(head))]
    if not any(line.strip() for line in head):
        return
    index, header, separator = _header(head, options)
    names = column_names(header, options)
    body = chain(head[index + 1 :], lines)
    for number, cells in _rows(body, index + 2, separator, len(names)):
        if isinstance(cells, BadRecordError):
            yield Row(f"line {number}", cells)
        elif any(map(str.strip, cells)):
            yield Row(f"line {number}", name_cells(names, cells))


def _has_header(head: list[str], options: ReadOptions) -> bool:
    try:
        return any(map(str.strip, head)) and bool(_header(head, options))
    except NoTextColumnError:
        return False


def _header(head: list[str], options: ReadOptions) -> tuple[int, list[str], str]:
    tables = {
        separator: [
            next(csv.reader([line[:65536].replace("\r", " ")], delimiter=separator), [])
            for line in (line.replace(f'{separator} "', f'{separator}"') for line in head)
        ]
        for separator in _SEPARATORS
    }
    found = [
        (index, rows[index], separator)
        for separator, rows in tables.items()
        if (index := find_header(rows, options)) is not None
    ]
    if not found:
        raise NoTextColumnError(max((row for rows in tables.values() for row in rows[:5]), key=len))
    # A wide match in a later row is a comment that says "text", unless only a title is above it.
    first = min(index for index, _, _ in found)
    second = next((i for i in range(first + 1, len(head)) if head[i].strip(_SEPARATORS + " ")), 0)
    index, header, separator = max(
        (match for match in found if match[0] in (first, second)),
        key=lambda match: (width(match[1]) > 1, -match[0], len(match[1])),
    )
    return index, header, separator if len(header) > 1 else _NO_SEPARATOR


def _rows(
    lines: Iterable[str], number: int, separator: str, columns: int
) -> Iterator[tuple[int, list[str] | BadRecordError]]:
    """Each row's first line number and cells. A stray quote costs its own line, no others."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        while (line := again.popleft() if again else next(source, None)) is not None:
            size = size + len(line) if taken else len(line)
            taken.append(line)
            if size > MAX_RECORD_BYTES:
                raise too_large()
            yield line.replace("\r", _RETURN) + "\n"

    def start() -> Iterator[list[str]]:
        return csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True)

    reader = start()
    while True:
        cells: list[str] | BadRecordError
        try:
            cells = [cell.replace(_RETURN, "\r") for cell in next(reader)]
            if len(taken) > 1 and separator == "\t" and _are_whole_rows(taken, columns):
                raise csv.Error
        except StopIteration:
            return
        except csv.Error, BadRecordError:
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            reader = start()
            cells = taken[0].split(separator)
            # Only files of tabs, or of one column, are commonly written without quoting.
            if separator not in ("\t", _NO_SEPARATOR) or len(cells) != columns:
                cells = BadRecordError("bad_row", "a quote is not closed, or not doubled")
        try:
            check_text("".join(taken))
        except BadRecordError as problem:
            cells = problem
        yield number, cells
        number += len(taken)
        taken.clear()


def _are_whole_rows(lines: list[str], columns: int) -> bool:
    """Whether lines that two quotes joined are rows, each with its id, written without quoting."""
    rows = [line.split("\t") for line in lines]
    return {len(row) for row in rows} == {columns} and any(
        all(map(_ID.fullmatch, column)) for column in zip(*rows, strict=True)
    )
