"""What CSV and spreadsheets share: finding the header, and naming a row's cells."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from tidegate.errors import BadRecordError, TidegateError
from tidegate.files.readers.rows import ReadOptions, column_key
from tidegate.records import Record

HEADER_SEARCH_ROWS = 50


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> int | None:
    """The index of the row that names a text column; titles and notes above it are passed over."""
    wanted = set(map(column_key, options.text_columns))
    found = [index for index, row in enumerate(rows) if wanted & set(map(column_key, row))]
    if not found or _is_under_another_header(rows, found):
        return None
    # A title can be the single word "Comment". The header is then the next row with cells.
    following = next((i for i in range(found[0] + 1, len(rows)) if width(rows[i])), None)
    if width(rows[found[0]]) == 1 and following in found and width(rows[following]) > 1:
        return following
    return found[0]


def _is_under_another_header(rows: Sequence[Sequence[str]], found: Sequence[int]) -> bool:
    """Whether the first row that was found is data, one of whose cells says "comment" or so."""
    first = rows[found[0]]
    above = [row for row in rows[: found[0]] if width(row) >= max(2, width(first))]
    others = [rows[index] for index in found[1:] if rows[index] != first]
    is_like_data = len(others) > 1 or any(cell.strip().isdecimal() for cell in first)
    return any(is_like_data or "id" in map(column_key, row) for row in above)


def width(row: Sequence[Any]) -> int:
    """The number of cells that hold something."""
    return sum(bool(str(cell).strip()) for cell in row)


def column_names(header: Sequence[str], options: ReadOptions) -> list[str]:
    names = [cell.strip() for cell in header]
    keys = list(map(column_key, names))
    for wanted in ("id", *options.text_columns):
        if keys.count(column_key(wanted)) > 1:
            raise TidegateError(f"has two columns named {wanted}; rename one")
    return names


def name_cells(names: Sequence[str], cells: Sequence[Any]) -> Record | BadRecordError:
    if len(cells) > len(names) and width(cells[len(names) :]):
        return BadRecordError(
            "bad_row",
            f"{len(cells)} cells under a header of {len(names)}; "
            "a cell that holds the separator needs quotes",
        )
    return dict(zip_longest(names, cells[: len(names)]))
