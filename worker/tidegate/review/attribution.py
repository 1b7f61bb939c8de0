"""Finds a comment's worst passage, and the words in it that drove a score."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from tidegate.comment import Comment
from tidegate.errors import ScoringError
from tidegate.moderator import Moderator
from tidegate.text.passages import Span

_MOST_WORDS = 60
_OVERLAP = 60
_LONGEST_PASSAGE = 2000
# In scripts that are written without spaces, two characters stand for a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+")


class Piece(NamedTuple):
    text: str
    weight: float
    """From 0 to 1: how far the score falls without it, beside the word that matters most."""


def worst_spans(moderator: Moderator, texts: Sequence[str]) -> list[Span | None]:
    """None where the model has no answer for the text. May raise `OutageError`."""
    try:
        return [assessment.span for assessment in moderator.assess(texts)]
    except ScoringError:
        return [None] * len(texts)


def rule_span(moderator: Moderator, text: str, community: str | None) -> Span | None:
    """About where a rule of the policy matches, found by halving the text. None if none does.

    May raise `OutageError` or `ScoringError`.
    """
    found, start, end = None, 0, len(text)
    while end - start > 3 * _OVERLAP:
        middle = (start + end) // 2
        halves = [(start, middle + _OVERLAP), (middle - _OVERLAP, end)]
        verdicts = moderator.moderate(
            Comment("", text[a:b], community=community) for a, b in halves
        )
        matched = [half for half, verdict in zip(halves, verdicts, strict=True) if verdict.rules]
        if not matched:
            break
        found = start, end = matched[0]
    return found


def attribute(moderator: Moderator, passage: str, label: str) -> list[Piece]:
    """The whole passage in pieces, by scoring it without each of its first words in turn.

    May raise `OutageError` or `ScoringError`.
    """
    read = passage[:_LONGEST_PASSAGE]
    words = list(WORD.finditer(read))[:_MOST_WORDS]
    variants = [read, *(read[: word.start()] + read[word.end() :] for word in words)]
    scores = (assessment.scores[label] for assessment in moderator.assess(variants))
    whole, *without = (math.log((score + 1e-3) / (1.001 - score)) for score in scores)
    falls = [max(0.0, whole - logit) for logit in without]
    largest = max([*falls, 0.5])  # Where no word matters much, none is made to look as if it did.
    pieces, reached = [], 0
    for word, fall in zip(words, falls, strict=True):
        pieces += [Piece(read[reached : word.start()], 0), Piece(word[0], round(fall / largest, 2))]
        reached = word.end()
    pieces.append(Piece(passage[reached:], 0))
    return [piece for piece in pieces if piece.text]
