"""Disguises of spelling: digits for letters, and repeated, spaced or glued letters."""

import functools
import re

from tidegate.text.lexicon import USUAL_RANK, Lexicon

_COMMON_RANK = 3000
_LONGEST_REMEMBERED = 32
# The shorter a word, the likelier that it splits into others by chance, as "Hitchcock" does.
_SHORTEST_GLUED, _SHORTEST_PHRASE = 7, 17
_COST_OF_WORDS, _COST_OF_A_PHRASE = 2.3, 3.3

_ADDRESS = re.compile(r"://|^\W*www\.|[a-z0-9]\.[a-z]{2,6}/", re.IGNORECASE)
_WORD = re.compile(r"#?[a-zA-Z0-9@$]+(?:![a-zA-Z0-9@$]+)*")
# 10am, 1st, A55, mp3
_CODE = re.compile(r"\$?\d+[a-zA-Z]{0,2}|[a-zA-Z]{1,2}\d+")
_GLUED_PHRASE = re.compile(rf"[a-zA-Z]{{{_SHORTEST_PHRASE},}}")
_GLUED_RUN = re.compile(r"[a-zA-Z]{5,}")
_DIGITS_AS_LETTERS = [str.maketrans("01345789@$!", f"o{one}eastbgasi") for one in "il"]
_STRETCH = re.compile(r"([a-zA-Z])\1{2,}", re.IGNORECASE)
_DOUBLED = re.compile(r"([a-zA-Z])\1", re.IGNORECASE)
_CAMEL_CASE = re.compile(r"[A-Z][a-z]+|[A-Z]+(?![a-z])|[a-z]+|\d+")

_MARKS = r".\-_*/|+~,·•"
# Dotted words first, so that the space between two of them is not taken for a gap in one.
_SPACED = [
    re.compile(rf"(?<![^\W_])(?<!\w['’])[a-zA-Z](?:{gap}[a-zA-Z])+(?![^\W_]|['’]\w)")
    for gap in (f"[{_MARKS}]", r"\.? ")
]
_THREE_SPACED = re.compile(rf"[ {_MARKS}][a-zA-Z][ {_MARKS}] ?[a-zA-Z](?![a-zA-Z])")


def plain_spelling(text: str, lexicon: Lexicon) -> str:
    """Respell disguised words, and leave single spaces. Numbers, codes and links stay."""
    # A wide gap may stand between spaced words, or between all of a word's letters.
    for _ in range(2 if "  " in text or "\t" in text else 1):
        text = " ".join(
            (_join_spaced(text, lexicon) if _THREE_SPACED.search(text) else text).split()
        )
    changes, strange = {}, set()
    for word in lexicon.unknown(_WORD.findall(text)):
        if len(word) <= 2:
            continue
        respell = _remembered if len(word) <= _LONGEST_REMEMBERED else _respell
        if (plain := respell(word, lexicon)) != word:
            changes[word] = plain
        else:
            strange.add(word)
    if not changes:
        return text
    # Beside a glued phrase, shorter runs are glued too.
    if any(_GLUED_PHRASE.match(word.lstrip("@")) for word in changes):
        changes |= {word: _unglue_runs(word, _GLUED_RUN, lexicon) for word in strange}
    return " ".join(
        token
        if _ADDRESS.search(token)
        else _WORD.sub(lambda word: changes.get(word[0], word[0]), token)
        for token in text.split(" ")
    )


def _join_spaced(text: str, lexicon: Lexicon) -> str:
    def letters(run: re.Match[str]) -> str:
        return "".join(filter(str.isalpha, run[0]))

    def join(token: str, pattern: re.Pattern[str]) -> str:
        return pattern.sub(lambda run: " ".join(lexicon.segment(letters(run))[0]), token)

    dotted, spaced = _SPACED
    # Two letters alone ("a I", "e.g") are a word only beside a longer spaced one.
    if any(len(letters(run)) > 2 for run in dotted.finditer(text)):
        tokens = text.split(" ")
        text = " ".join(token if "://" in token else join(token, dotted) for token in tokens)
    if any(len(letters(run)) > 2 for run in spaced.finditer(text)):
        text = join(text, spaced)
    return text


def _respell(word: str, lexicon: Lexicon) -> str:
    """What an unknown word stands for; itself if it is no disguise."""
    if word.startswith("#"):
        return _hashtag(word, lexicon)
    if word in lexicon or _CODE.fullmatch(word):
        return word
    if word.isalpha():
        plain = _unstretch(word, lexicon)
        return plain if plain in lexicon else _unglue(plain, lexicon)
    readings = [_unstretch(word.translate(table), lexicon) for table in _DIGITS_AS_LETTERS]
    best = min(readings, key=lexicon.rank)
    if best in lexicon and any(map(str.isalpha, word)):
        return best
    return _unglue_runs(word, _GLUED_PHRASE, lexicon)


_remembered = functools.lru_cache(maxsize=2**15)(_respell)


def _hashtag(tag: str, lexicon: Lexicon) -> str:
    if tag[1:] in lexicon:
        return tag
    humps = _CAMEL_CASE.findall(tag)
    is_marked = len(humps) > 1 and tag[1:].isalpha()
    plain = " ".join(_respell(word, lexicon) for word in (humps if is_marked else [tag[1:]]))
    return tag if plain == tag[1:] else plain


def _unstretch(word: str, lexicon: Lexicon) -> str:
    """Shorten each run of a letter to two or one, whichever makes a word ("good", "stupid")."""
    if word in lexicon or not _DOUBLED.search(word) or len(set(word.lower())) == 1:
        return word
    readings = lexicon.shortenings(word)
    if not _STRETCH.search(word):
        readings = [one for one in readings if len(one) > 2 and lexicon.rank(one) < USUAL_RANK]
    if not readings:
        return _STRETCH.sub(r"\1\1", word)
    # Among common words the fuller reading wins: "good", not "god".
    return _cased(word, min(readings, key=lambda one: max(lexicon.rank(one), _COMMON_RANK)))


def _cased(written: str, word: str) -> str:
    return word.upper() if written.isupper() else written[0] + word[1:]


def _unglue_runs(word: str, runs: re.Pattern[str], lexicon: Lexicon) -> str:
    return runs.sub(lambda run: _unglue(run[0], lexicon, is_phrase=True), word)


def _unglue(word: str, lexicon: Lexicon, *, is_phrase: bool = False) -> str:
    humps = _CAMEL_CASE.findall(word)
    if len(humps) > 2 and all(hump in "AI" or _is_word(hump, lexicon) for hump in humps):
        return " ".join(humps)
    is_phrase |= len(word) >= _SHORTEST_PHRASE
    if not is_phrase and (len(word) < _SHORTEST_GLUED or word.istitle()):
        return word
    words, cost = lexicon.segment(word)
    if is_phrase:
        is_glued = cost <= _COST_OF_A_PHRASE
    else:  # A short last piece is only an ending.
        is_glued = (
            cost <= _COST_OF_WORDS and len(words[-1]) > 2 and all(map(lexicon.__contains__, words))
        )
    return " ".join(words) if is_glued else word


def _is_word(part: str, lexicon: Lexicon) -> bool:
    return part.istitle() and len(part) > 1 and part in lexicon
