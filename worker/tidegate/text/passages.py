"""Splits a comment into sentences before it is cleaned, so that each keeps its place."""

from collections.abc import Iterator

import regex

from tidegate.text.lexicon import Lexicon

Span = tuple[int, int]
"""Where something starts and ends in a comment, in characters."""

_WHOLE_UP_TO = 120
_OVERLAP = 40
# Marks and invisible characters add no length, so they cannot push a word over a boundary.
_LETTER = r"(?:.[\p{M}\p{Default_Ignorable_Code_Point}]*+)"
# The full stops of "i. d. i. o. t." end nothing, and nor does a line that the next one continues.
_SENTENCE_END = r"(?=[.!?…।؟。！？\n])(?:(?<!\b\w)[.!?…।؟][\"'”’)]?\s|[。！？]|\n(?!\p{Ll}))"
_PASSAGE = regex.compile(
    rf"{_LETTER}{{16,800}}?{_SENTENCE_END}|{_LETTER}{{1,800}}(?:\s|\Z)|({_LETTER}{{1,800}})",
    regex.DOTALL,
)
# A capital shows where a sentence lacks its full stop, in a word too common to be a name.
_BEFORE_A_CAPITAL = regex.compile(r" (?<=[^\s.,:;\p{Lu}] )(?=(\p{Lu}\p{Ll}{1,9}) \p{Ll})")
_OPENER_RANK = 100
_PADDING = regex.compile(r"(\p{Default_Ignorable_Code_Point}{8})\p{Default_Ignorable_Code_Point}++")


def unpadded(passage: str) -> str:
    """Without outer spaces and long runs of invisible characters, which count against no limit."""
    return passage.strip() if passage.isascii() else str(_PADDING.sub(r"\1", passage)).strip()


def passages(text: str, lexicon: Lexicon) -> Iterator[Span]:
    """Spans that cover the text in order. A short comment is one; a long sentence is several.

    Where there is no space to cut at, they overlap, so that the cut hides no word.
    """
    if len(text) <= _WHOLE_UP_TO:
        yield 0, len(text)
        return
    text = _BEFORE_A_CAPITAL.sub(
        lambda gap: "\n" if lexicon.rank(gap[1]) < _OPENER_RANK else " ", text
    )
    back = 0
    for found in _PASSAGE.finditer(text):
        yield found.start() - back, found.end()
        back = _OVERLAP if found[1] else 0
