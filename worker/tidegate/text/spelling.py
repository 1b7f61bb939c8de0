"""Disguises made of spelling: digits for letters, stretched words, spaced or dotted letters."""

import itertools
import re

from tidegate.text.lexicon import Lexicon

_LONGEST_DISGUISE = 200
_COMMON_RANK = 3000

_SUSPECT = re.compile(r"[0-9@$!][a-zA-Z]|[a-zA-Z][0-9$]|([a-zA-Z])\1\1")
_ADDRESS = re.compile(r"://|^\W*www\.|[a-z0-9]\.[a-z]{2,6}(?:/|\W*$)", re.IGNORECASE)
_WORD = re.compile(r"[a-zA-Z0-9@$]+(?:![a-zA-Z0-9@$]+)*")
# 10am, 1st, A55, mp3
_CODE = re.compile(r"\$?\d+[a-zA-Z]{0,2}|[a-zA-Z]{1,2}\d+")
_DIGITS_AS_LETTERS = [str.maketrans("01345789@$!", f"o{one}eastbgasi") for one in "il"]
_STRETCH = re.compile(r"([a-zA-Z])\1{2,}", re.IGNORECASE)

_MARKS = r".\-_*/|+~,·•"
# Dotted words first, so that the space between two of them is not taken for a gap in one.
_SPACED = [
    re.compile(rf"(?<![^\W_])(?<!\w['’])[a-zA-Z](?:{gap}[a-zA-Z])+(?![^\W_]|['’]\w)")
    for gap in (f"[{_MARKS}]", r"\.? ")
]
_THREE_SPACED = re.compile(rf"[ {_MARKS}][a-zA-Z][ {_MARKS}] ?[a-zA-Z](?![a-zA-Z])")


def plain_spelling(text: str, lexicon: Lexicon) -> str:
    """Respell disguised words. Numbers, codes and addresses stay as they are."""
    if _THREE_SPACED.search(text):
        text = _join_spaced(text, lexicon)
    if not _SUSPECT.search(text):
        return text
    return " ".join(
        _WORD.sub(lambda word: _respell(word[0], lexicon), token)
        if _SUSPECT.search(token) and not _ADDRESS.search(token)
        else token
        for token in text.split(" ")
    )


def _join_spaced(text: str, lexicon: Lexicon) -> str:
    def letters(run: re.Match[str]) -> str:
        return "".join(filter(str.isalpha, run[0]))

    def join(token: str, pattern: re.Pattern[str]) -> str:
        return pattern.sub(lambda run: " ".join(lexicon.segment(letters(run))), token)

    dotted, spaced = _SPACED
    # Two letters alone ("a I", "e.g") are a word only beside a longer spaced one.
    if any(len(letters(run)) > 2 for run in dotted.finditer(text)):
        tokens = text.split(" ")
        text = " ".join(token if "://" in token else join(token, dotted) for token in tokens)
    if any(len(letters(run)) > 2 for run in spaced.finditer(text)):
        text = join(text, spaced)
    return text


def _respell(word: str, lexicon: Lexicon) -> str:
    if len(word) > _LONGEST_DISGUISE or _CODE.fullmatch(word):
        return word
    if word.isalpha():
        return _unstretch(word, lexicon)
    readings = [_unstretch(word.translate(table), lexicon) for table in _DIGITS_AS_LETTERS]
    best = min(readings, key=lexicon.rank)
    return best if best in lexicon and any(map(str.isalpha, word)) else word


def _unstretch(word: str, lexicon: Lexicon) -> str:
    """Shorten each run of a letter to two or one, whichever makes a word ("good", "stupid")."""
    parts = _STRETCH.split(word)
    if len(parts) == 1 or (not any(parts[::2]) and len(parts) == 3):
        return word
    choices = [(part * 2, part) if index % 2 else (part,) for index, part in enumerate(parts)]
    readings = ["".join(chosen) for chosen in itertools.islice(itertools.product(*choices), 64)]
    readings.append(_STRETCH.sub(r"\1", word))
    # Among common words the fuller reading wins: "good", not "god".
    return min(readings, key=lambda reading: max(lexicon.rank(reading), _COMMON_RANK))
