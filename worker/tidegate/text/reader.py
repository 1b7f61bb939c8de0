"""Reads comments the way a model does. Serving and training share it, so they cannot differ."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from tokenizers import Tokenizer

from tidegate.assessment import NOT_TEXT, PARTLY_READ, UNKNOWN_LANGUAGE
from tidegate.text.clean import clean, in_words
from tidegate.text.language import Languages
from tidegate.text.letters import OVERRIDE, as_displayed
from tidegate.text.lexicon import Lexicon
from tidegate.text.passages import Span, passages, unpadded
from tidegate.text.tokens import Tokens
from tidegate.text.variants import variants
from tidegate.text.windows import Passage, pack, runs_around

MAX_CHARACTERS = 250_000
MAX_DISTINCT_BYTES = 40_000
"""In UTF-8, before or after cleaning. Blank and repeated passages do not count."""
MAX_TOKENS = 10_000
HYBRID_TOKENS = 512
"""Once the hybrid has read this much of a comment, the rest stays unread. This bounds its cost."""

Hide = Callable[[int, str], str]

_LETTERS = re.compile("[a-zA-Z]+")


@dataclass(slots=True)
class Reading:
    """One comment, as the model gets it. A comment with nothing to read has no window."""

    text: str = ""
    """Cleaned, for the policy's rules."""
    windows: list[list[int]] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    """The sentences that each window is from."""
    language: str | None = None
    reasons: list[str] = field(default_factory=list)
    """Why the model cannot vouch for all of the comment."""
    shown: str = ""
    """What the model may see of `text`."""
    passages: list[Passage] = field(default_factory=list)


class Reader:
    """Changes the tokenizer that it is given."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        words: Sequence[str],
        languages: Sequence[str],
        window: int,
        overlap: int,
    ) -> None:
        self._tokens = Tokens(tokenizer)
        frame = self._tokens.frame
        self._first, self._last = frame[:1], frame[1:]
        tokens = (token.lstrip("▁Ġ") for token in tokenizer.get_vocab())
        self._lexicon = Lexicon(words, rare=(token for token in tokens if len(token) > 4))
        self._languages = Languages(languages, self._lexicon)
        self._size = window - len(frame)
        self._overlap = overlap
        self._misspelt_terms: dict[str, str] = {}

    def knowing(self, terms: Sequence[str]) -> Reader:
        """A reader that undoes disguises of these terms' words too."""
        reader = copy.copy(self)
        # A term such as "1d10t" is itself a disguise, which must still be undone for the model.
        words = list(filter(str.isalpha, " ".join(terms).lower().replace("-", " ").split()))
        reader._lexicon = self._lexicon.with_words(words)
        reader._misspelt_terms = {w: plain for w in words if (plain := self.clean(w)) != w}
        return reader

    def clean(self, text: str) -> str:
        return clean(text, self._lexicon)

    def read(self, texts: Sequence[str], hide: Hide | None = None) -> list[Reading]:
        """Clean, tokenize and cut each text, and its variants.

        `hide` is given a text's place and a cleaned passage, and returns what the model may see.
        """
        readings = self.read_once(texts, hide)
        self._add_variants(readings)
        return readings

    def read_once(self, texts: Sequence[str], hide: Hide | None = None) -> list[Reading]:
        """Without the variants."""
        readings = self._tokenize(texts, hide)
        for text, reading in zip(texts, readings, strict=True):
            left, is_read_twice = MAX_TOKENS, bool(reading.passages) and OVERRIDE in text
            for span, tokens in pack(
                reading.passages, self._size, self._overlap, apart=is_read_twice
            ):
                if (left := left - len(tokens) - 2) < 0:
                    reading.reasons = [*dict.fromkeys([*reading.reasons, PARTLY_READ])]
                    break
                reading.windows.append(self._framed(tokens))
                reading.spans.append(span)
        return readings

    def around(self, reading: Reading, place: int) -> list[Passage]:
        """New windows, in which the sentence of the window at `place` has its neighbours."""
        runs = runs_around(reading.passages, reading.spans[place], self._size)
        framed = ((span, self._framed(tokens)) for span, tokens in runs)
        return [(span, window) for span, window in framed if window not in reading.windows]

    def openings(self, texts: Sequence[str]) -> list[list[int]]:
        """As much of each text's start as fills one window; empty if there is nothing to read."""
        readings = self._tokenize([text[: 40 * self._size] for text in texts], None)
        starts = (list(chain(*(t for _, t in one.passages)))[: self._size] for one in readings)
        return [self._framed(tokens) if tokens else [] for tokens in starts]

    def _framed(self, tokens: list[int]) -> list[int]:
        return self._first + tokens + self._last

    def _add_variants(self, readings: Sequence[Reading]) -> None:
        parts = [
            (reading, part)
            for reading in readings
            if reading.windows
            for part in variants(reading.shown, self._lexicon, self._languages)
        ]
        again = self._tokenize([part for _, part in parts], None) if parts else []
        for (reading, _), part in zip(parts, again, strict=True):
            whole = reading.passages[0][0][0], reading.passages[-1][0][1]
            for _, tokens in pack(part.passages, self._size, self._overlap):
                window = self._framed(tokens)
                # A variant left unread would mark the comment as partly read.
                has_room = sum(map(len, reading.windows)) + len(window) <= HYBRID_TOKENS
                if has_room and window not in reading.windows:
                    reading.windows.append(window)
                    reading.spans.append(whole)

    def _tokenize(self, texts: Sequence[str], hide: Hide | None) -> list[Reading]:
        """Readings that lack only their windows."""
        readings: list[Reading] = []
        placed: list[list[tuple[Span, int]]] = []
        distinct: dict[str, int] = {}
        for place, text in enumerate(texts):
            if not isinstance(text, str):  # pandas gives NaN for an empty cell.
                readings.append(Reading(reasons=[NOT_TEXT]))
                placed.append([])
                continue
            parts, is_whole = self._passages(text)
            numbers = {cleaned: 0 for _, cleaned in parts}
            reading = Reading(" ".join(numbers))
            reading.language, is_known = self._languages.identify(reading.text)
            reading.reasons = [UNKNOWN_LANGUAGE] * (not is_known) + [PARTLY_READ] * (not is_whole)
            all_shown = []
            for cleaned in numbers:
                shown = hide(place, cleaned) if hide else cleaned
                shown = self._respelt(shown) if self._misspelt_terms else shown
                shown = shown if is_known else self._languages.readable(shown, reading.language)
                numbers[cleaned] = distinct.setdefault(shown, len(distinct))
                all_shown.append(shown)
            reading.shown = " ".join(all_shown)
            readings.append(reading)
            placed.append([(span, numbers[cleaned]) for span, cleaned in parts])
        tokens = self._tokens.of(list(map(in_words, distinct)))
        for reading, numbered in zip(readings, placed, strict=True):
            reading.passages = [(span, tokens[n]) for span, n in numbered if tokens[n]]
        return readings

    def _respelt(self, passage: str) -> str:
        """Rules match a term such as "idiooot" as it is written, but the model needs the word."""
        terms = self._misspelt_terms
        return _LETTERS.sub(lambda word: terms.get(word[0].lower(), word[0]), passage)

    def _passages(self, text: str) -> tuple[list[tuple[Span, str]], bool]:
        """The passages that hold anything, and whether they are all of the text."""
        cleaned: dict[str, str] = {}
        parts, left = [], MAX_DISTINCT_BYTES
        for span, passage in _as_shown(text[:MAX_CHARACTERS], self._lexicon):
            raw = unpadded(passage)
            if raw not in cleaned:
                cleaned[raw] = self.clean(raw[:left])
                left -= max(len(raw.encode(errors="replace")), len(cleaned[raw].encode()))
            if cleaned[raw]:
                parts.append((span, cleaned[raw]))
            if left < 0:
                break
        return parts, left >= 0 and len(text) <= MAX_CHARACTERS


def _as_shown(text: str, lexicon: Lexicon) -> Iterator[tuple[Span, str]]:
    """Only some sites obey a right-to-left override, so text with one is read both ways."""
    for shown in (as_displayed(text), text) if OVERRIDE in text else (text,):
        for start, end in passages(shown, lexicon):
            yield (start, end), shown[start:end]
