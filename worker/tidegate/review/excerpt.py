"""Bounds the text that the queue stores for one comment, and keeps the part that matters."""

from collections.abc import Callable

import regex

from tidegate.text.passages import Span

MAX_TEXT_BYTES = 100 * 1024

_PADDING = regex.compile(r"[\s\p{Cf}]{200,}")
_GAP = "\n[…]\n"
# Three such pieces fit the limit even at four bytes a character.
_PIECE = MAX_TEXT_BYTES // 12 - len(_GAP)


def excerpt(text: str, find_worst: Callable[[str], Span | None]) -> str:
    """The text itself, unless it is padded with blanks or is over `MAX_TEXT_BYTES`.

    A text that is still too long keeps its start, its end and its worst passage. Only then is
    `find_worst` called.
    """
    text = _PADDING.sub(lambda run: " " if regex.search(r"\s", run[0]) else "", text)
    if len(text.encode("utf-8", "replace")) <= MAX_TEXT_BYTES:
        return text
    start, end = find_worst(text) or (0, 0)
    worst = max(0, start - max(0, _PIECE - (end - start)) // 2)
    pieces, reached = [], 0
    for start in (0, min(worst, len(text) - _PIECE), len(text) - _PIECE):
        pieces += [_GAP * (start > reached), text[max(start, reached) : start + _PIECE]]
        reached = start + _PIECE
    return "".join(pieces)
