"""Disguises made of characters: blank, reversed, decorative, stacked and look-alike ones."""

import functools
import re
import unicodedata

import regex
from anyascii import anyascii

from tidegate.text.lexicon import Lexicon

OVERRIDE = "\u202e"
"""Shows what follows it from right to left."""

_JOINERS = "\u200c\u200d"
# Joiners are part of the spelling in Bangla, Persian and others, and they bind emoji sequences.
_INVISIBLE = regex.compile(
    rf"[[\p{{Default_Ignorable_Code_Point}}\p{{Cf}}\p{{Cs}}]--[{_JOINERS}]]"
    rf"|(?<![[\p{{L}}\p{{M}}\p{{Extended_Pictographic}}\p{{Emoji_Modifier}}]"
    rf"--[\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\p{{Common}}&&\p{{L}}]])[{_JOINERS}]"
    rf"|[{_JOINERS}](?=[\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\s]|$)(?<!\p{{M}}.)",
    regex.V1,
)
# Letters and symbols that look like a space.
_BLANK = regex.compile("[\u115f\u1160\u2800\u3164\uffa0\U0001d159]")
_OVERRIDDEN = re.compile(f"(?<={OVERRIDE})[^\u202c\u202d\n]{{2,}}")
_RIGHT_TO_LEFT = regex.compile(r"(?=\p{L})[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_INDICATORS = regex.compile(r"\p{Regional_Indicator}+")
_INDICATOR_LETTERS = {0x1F1E6 + place: ord("a") + place for place in range(26)}
_SYMBOL = regex.compile(r"[[\p{S}\p{P}]--[\x00-\x7f‘’]]+", regex.V1)
_SPLIT_WORD = regex.compile(rf"(?<![a-zA-Z])[a-zA-Z]++(?:{_SYMBOL.pattern}+[a-zA-Z]++)++", regex.V1)
# Small capitals and boxed letters, which NFKC leaves.
_DECORATIVE = regex.compile(
    "[ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯǫʀꜱᴛᴜᴠᴡʏᴢ\u249c-\u24b5\U0001f110-\U0001f129\U0001f150-\U0001f189]"
)
_MARKS = "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
_MARK = regex.compile(f"[{_MARKS}]")
# Normalizing sorts each run of marks in quadratic time, and no language stacks this many.
_MARK_PILE = regex.compile(r"(\p{M}{4})\p{M}+")
_DECORATED = regex.compile(rf"[\x00-\x7f\p{{Latin}}][{_MARKS}]|[{_MARKS}]{{2}}")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_SPACED = regex.compile(
    r"(?<![\p{L}\p{M}])\p{L}\p{M}*+(?:[ .\-_*·•]\p{L}\p{M}*+(?![\p{L}\p{M}])){2,30}"
)
_SURELY_SPACED = 5
_LATIN = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)


def as_displayed(text: str) -> str:
    """Turn round what a right-to-left override shows backwards. The length stays the same."""
    if OVERRIDE not in text:
        return text
    turned = functools.cache(_turned)
    return _OVERRIDDEN.sub(lambda run: turned(run[0]), text)


def _turned(run: str) -> str:
    return run if len(_RIGHT_TO_LEFT.findall(run)) > len(_LATIN.findall(run)) else run[::-1]


def plain_letters(text: str, lexicon: Lexicon) -> str:
    """Bring disguised Latin letters back. Text really written in another script is kept."""
    text = _BLANK.sub(" ", text)
    if _INVISIBLE.search(text):
        text = " ".join(_rejoined(_INVISIBLE.split(word), lexicon) for word in text.split(" "))
    text = _without_indicator_letters(_MARK_PILE.sub(r"\1", text), lexicon)
    text = _DECORATIVE.sub(lambda found: anyascii(found[0]).strip("()").lower(), text)
    text = unicodedata.normalize("NFKC", text)
    if _DECORATED.search(text):
        text = " ".join(_without_marks(word) for word in text.split(" "))
    if _OTHER_LETTER.search(text) and _LATIN.search(text):
        text = _without_look_alikes(text, lexicon)
    text = _SPACED.sub(lambda run: _without_gaps(run[0], lexicon), text)
    return str(_SPLIT_WORD.sub(lambda word: _without_symbols(word[0], lexicon), text))


def _rejoined(parts: list[str], lexicon: Lexicon) -> str:
    """Invisible characters stand inside a word, or between words in place of spaces."""
    joined = "".join(parts)
    if len(parts) == 1 or joined in lexicon:
        return joined
    words = [word for part in parts for word in _WORD.findall(part)]
    known = sum(len(word) for word in words if len(word) > 2 and word in lexicon)
    is_phrase = 2 * known > sum(map(len, words)) and "".join(words) not in lexicon
    return " ".join(parts) if is_phrase and _LATIN.search(joined) else joined


def _without_gaps(run: str, lexicon: Lexicon) -> str:
    """Letters that stand apart, in a word with any that is not ASCII. `spelling` has the others."""
    joined = "".join(_WORD.findall(run))
    is_word = len(joined) >= (3 if joined in lexicon else _SURELY_SPACED)
    return joined if is_word and not joined.isascii() else run


def _without_symbols(word: str, lexicon: Lexicon) -> str:
    parts = _SYMBOL.split(word)
    joined = "".join(parts)
    return joined if lexicon.rank(joined) < max(map(lexicon.rank, parts)) else word


def _without_indicator_letters(text: str, lexicon: Lexicon) -> str:
    """Two regional indicators are a flag. They are letters once any run is not flags, or a word."""
    runs = {run: run.translate(_INDICATOR_LETTERS) for run in _INDICATORS.findall(text)}
    if any(
        not _is_flags(run) or (len(set(run)) > 2 and word in lexicon) for run, word in runs.items()
    ):
        return text.translate(_INDICATOR_LETTERS)
    return text


def _is_flags(run: str) -> bool:
    import emoji

    return all(emoji.is_emoji(run[start : start + 2]) for start in range(0, len(run), 2))


def _without_marks(word: str) -> str:
    if not _DECORATED.search(word):
        return word
    return unicodedata.normalize("NFC", _MARK.sub("", unicodedata.normalize("NFD", word)))


def _without_look_alikes(text: str, lexicon: Lexicon) -> str:
    table = _look_alikes()
    folded = {word: word.translate(table) for word in _WORD.findall(text) if not word.isascii()}
    readable = {word for word, latin in folded.items() if latin.isascii() and latin in lexicon}
    mixed = {word for word, latin in folded.items() if latin.isascii() and _LATIN.search(word)}
    # Russian "сор" looks like "cop", so a word with no Latin letter is a disguise only in Latin
    # text where nothing is really foreign.
    foreign = [word for word in folded if not _LATIN.search(word)]
    is_latin_text = all(folded[word].isascii() for word in foreign) and (
        len(_LATIN.findall(text)) * 3 > sum(map(len, foreign)) * (1 if mixed else 3)
    )
    disguised = readable | mixed if is_latin_text else readable & mixed
    return str(_WORD.sub(lambda word: folded[word[0]] if word[0] in disguised else word[0], text))


@functools.cache
def _look_alikes() -> dict[int, str | int]:
    """Letters of other scripts, mapped to the ASCII letter that Unicode says they resemble."""
    from confusable_homoglyphs.confusables import confusables_data

    table: dict[int, str | int] = {}
    for letter, glyphs in confusables_data.items():
        twins = sorted(glyph["c"] for glyph in glyphs if _LATIN.fullmatch(glyph["c"]))
        if _OTHER_LETTER.fullmatch(letter) and twins and anyascii(twins[0]).isalpha():
            twin = anyascii(twins[0]).lower()
            # Unicode files every upright stroke under "l", capital I included.
            table[ord(letter)] = "I" if twin == "l" and letter.isupper() else twin
    return table | str.maketrans("κкεητχωμмиπпυցԁ", "kkentxwumunnugd")
