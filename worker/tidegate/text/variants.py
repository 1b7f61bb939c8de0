"""Other ways to read a cleaned comment. Each is scored too, so a wrong guess hides nothing."""

import re

import regex

from tidegate.text.clean import EMOJI
from tidegate.text.language import Languages
from tidegate.text.lexicon import Lexicon

_LONGEST = 800
_INNER_EMOJI = regex.compile(rf"(?:{EMOJI.pattern}){{1,3}}+(?<=\w\W{{1,9}})(?=\W{{0,9}}\w)")
_WORD = re.compile(r"(?<![\w@/'’\u0300-\u036f])[a-z]{3,}+(?![\w/'’\u0300-\u036f])")
_FEWEST_CLIPPED, _LEAST_CLIPPED_SHARE = 2, 0.1
_MOST_STRANGE = 0.4


def variants(text: str, lexicon: Lexicon, languages: Languages) -> list[str]:
    """Most comments have none."""
    if len(text) > _LONGEST:
        return []
    return languages.sides(text) + _without_inner_emoji(text) + _with_vowels(text.lower(), lexicon)


def _without_inner_emoji(text: str) -> list[str]:
    if text.isascii():
        return []
    plain, count = _INNER_EMOJI.subn(" ", text)
    return [plain] if count > 1 else []


def _with_vowels(text: str, lexicon: Lexicon) -> list[str]:
    """With the likeliest word for each that lacks a vowel, and with the next likeliest."""
    words = _WORD.findall(text)
    if not (clipped := lexicon.with_vowels(words)):
        return []
    strange = set(lexicon.unknown(words))
    is_habit = len(clipped) >= max(_FEWEST_CLIPPED, _LEAST_CLIPPED_SHARE * len(words))
    # In a language that the lexicon lacks, a near match is chance.
    is_foreign = len(strange - clipped.keys()) > _MOST_STRANGE * len(words)
    if is_foreign or not (is_habit or strange & clipped.keys()):
        return []

    def restored(choices: int) -> str:
        return _WORD.sub(lambda word: clipped.get(word[0], [word[0]])[:choices][-1], text)

    return [restored(1), restored(2)]
