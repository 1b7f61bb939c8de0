"""Names a comment's language, and says whether the model knows it."""

import math
from collections.abc import Sequence

import pycld2
import regex
from anyascii import anyascii

from tidegate.text.lexicon import Lexicon

_WORD = regex.compile(r"(?<![@#\w/])\p{L}[\p{L}\p{M}]++(?![:/\w])")
_UNDETECTABLE = regex.compile(r"[\p{Cc}\p{Cn}]")
_OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_OLD_CODES = {"iw": "he", "jw": "jv", "ms": "id"}  # The detector cannot tell the last two apart.
# For misspelt text the detector guesses any of 80 languages, so only these guesses are believed.
_WIDELY_WRITTEN = frozenset(["en", "de", "es", "fr", "id", "it", "nl", "pl", "pt", "sv", "tr"])
_NOTABLE_PERCENT = 20
# The detector is unsure of slang, names and short text, so familiar words overrule it. It also
# takes languages that it lacks, such as Urdu in Latin letters, for English; unfamiliar words tell.
_FAMILIAR_SHARE = 0.85
_UNFAMILIAR_SHARE = 0.55
_TELLING_LEXICON = 10_000
_SENTENCE_WORDS = 6
_FEWEST_LATIN_WORDS = 3
_FEWEST_OTHER_LETTERS = 4
# A foreign word is often spelled like a short known one ("die"), and seldom like a long one.
_FEWEST_KNOWN_LETTERS = 6
# A lexicon's rare short words are mostly other languages' common ones ("und").
_SHORT_WORD, _USUAL_RANK = 3, 4000
# Given all of a short text, the detector mostly names one language. So its two ends are compared.
_WORDS_OF_AN_END, _FEWEST_WORDS_TO_SWITCH = 12, 10


class Languages:
    """Those that a model knows. With none, it knows all."""

    def __init__(self, codes: Sequence[str], lexicon: Lexicon) -> None:
        self._codes = frozenset(codes)
        self._only = codes[0] if len(codes) == 1 else None
        self._believed = self._codes | _WIDELY_WRITTEN
        self._lexicon = lexicon

    def identify(self, text: str) -> tuple[str | None, bool]:
        """The text's main language if that can be told, and whether the model knows all of it."""
        found = _detect(text, guess=True)
        first = found[0] if found else None
        if not self._codes:
            return first, True
        if self._codes.issuperset(found):
            if first not in (None, "en") or self._is_plainly_familiar(text):
                return first, True
            words = _WORD.findall(text)
            is_known = len(words) < _SENTENCE_WORDS or self._familiar(words) >= _UNFAMILIAR_SHARE
            return first if is_known else None, is_known
        words = _WORD.findall(text)
        own = first if first in self._codes else self._only
        if len(_OTHER_SCRIPT.findall(text)) >= _FEWEST_OTHER_LETTERS:
            is_known = not self._only and self._familiar(words) >= _UNFAMILIAR_SHARE
        elif len(words) < _SENTENCE_WORDS:
            is_known = (
                len(words) < _FEWEST_LATIN_WORDS or self._familiar(words) >= _UNFAMILIAR_SHARE
            )
        else:
            is_known = self._familiar(words) >= _FAMILIAR_SHARE
        return own if is_known else first, is_known

    def readable(self, passage: str, language: str | None) -> str:
        """What to score of a passage, from a comment that is not all in a known language.

        A model of several languages gets everything. A model of one takes harmless foreign words
        for abuse, so a passage that is surely foreign keeps only its runs of known words.
        """
        if not self._only:
            return passage
        # With the words around it gone, a link would look like spam.
        tokens = [token for token in passage.split() if "://" not in token]
        found = _detect(" ".join(tokens), guess=False)
        if (
            self._codes.issuperset(found)
            if found
            else language not in _WIDELY_WRITTEN - self._codes
        ):
            return passage
        runs: list[list[str]] = [[]]
        for token in tokens:
            if self._is_own(token):
                runs[-1].append(token)
            elif runs[-1]:
                runs.append([])
        return " ".join(filter(None, (self._kept(run, language) for run in runs)))

    def sides(self, text: str) -> list[str]:
        """The two parts of a text that changes language, for a model of several; else nothing.

        The time that it takes grows with the square of the words.
        """
        if len(self._codes) < 2:
            return []
        words = _detectable(text).split()
        if len(words) < _FEWEST_WORDS_TO_SWITCH:
            return []
        reach = min(_WORDS_OF_AN_END, len(words) // 2)
        (first, _), (last, _) = _evidence(words[:reach]), _evidence(words[-reach:])
        if first == last or not self._believed.issuperset([first, last]):
            return []
        best, place = _evidence(words)[1], 0
        for at in range(2, len(words) - 1):
            (before, one), (after, other) = _evidence(words[:at]), _evidence(words[at:])
            if (before, after) == (first, last):
                best, place = max((best, place), (one + other, at))
        return [" ".join(words[:place]), " ".join(words[place:])] if place else []

    def _is_own(self, token: str) -> bool:
        if _OTHER_SCRIPT.search(token) and _detect(token, guess=True)[:1] == [self._only]:
            return True
        return all(
            self._lexicon.rank(word) < (_USUAL_RANK if len(word) <= _SHORT_WORD else math.inf)
            for word in _WORD.findall(token)
        )

    def _kept(self, run: list[str], foreign: str | None) -> str:
        """All of a run that reads as the model's language; of any other, only the longer words."""
        guess = _detect(" ".join(run), guess=True)[:1]
        if guess != [self._only] or len(run) < _FEWEST_LATIN_WORDS:
            run = [token for token in run if len("".join(_WORD.findall(token))) > _SHORT_WORD]
        is_long = sum(map(len, _WORD.findall(" ".join(run)))) >= _FEWEST_KNOWN_LETTERS
        return " ".join(run) if is_long and (foreign == self._only or guess != [foreign]) else ""

    def _is_plainly_familiar(self, text: str) -> bool:
        """A quick test that most comments pass. To a small lexicon, strange words mean nothing."""
        if len(self._lexicon) < _TELLING_LEXICON:
            return True
        words = text.lower().split()
        return len(words) < _SENTENCE_WORDS or self._lexicon.count(words) > len(words) / 2

    def _familiar(self, words: list[str]) -> float:
        """The share of these words that the model knows, with or without their accents."""
        lexicon = self._lexicon
        known = [
            word in lexicon or (not _OTHER_SCRIPT.match(word) and anyascii(word) in lexicon)
            for word in words
        ]
        return sum(known) / len(known) if known else 1.0


def _detect(text: str, *, guess: bool) -> list[str]:
    """The codes of the languages in the text, the largest first. Unguessed, short text has none."""
    found: list[str] = []
    guesses = pycld2.detect(_detectable(text), isPlainText=True, bestEffort=guess)[2]
    for _, code, percent, _ in guesses:
        if code != "un" and (percent >= _NOTABLE_PERCENT or not found):
            found.append(_iso_code(code))
    return found


def _evidence(words: Sequence[str]) -> tuple[str, float]:
    """The likeliest language of these words, and how much of them speaks for it."""
    _, size, guesses = pycld2.detect(" ".join(words), isPlainText=True, bestEffort=True)
    _, code, percent, score = guesses[0]
    return _iso_code(code), size * percent * score


def _iso_code(detected: str) -> str:
    code = detected.partition("-")[0]
    return _OLD_CODES.get(code, code)


def _detectable(text: str) -> str:
    return text if text.isascii() else str(_UNDETECTABLE.sub(" ", text))
