"""Disguises made of characters: invisible, decorative, stacked and look-alike ones."""

import functools
import unicodedata

import regex
from anyascii import anyascii

from tidegate.text.lexicon import Lexicon

_JOINERS = "\u200c\u200d"
# Joiners are part of the spelling in Bangla, Persian and others, and they bind emoji sequences.
_INVISIBLE = regex.compile(
    rf"[[\p{{Default_Ignorable_Code_Point}}\p{{Cf}}\p{{Cs}}\u2800]--[{_JOINERS}]]"
    rf"|(?<![[\p{{L}}\p{{M}}\p{{Extended_Pictographic}}\p{{Emoji_Modifier}}]"
    rf"--[\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\p{{Common}}&&\p{{L}}]])[{_JOINERS}]"
    rf"|[{_JOINERS}](?=[\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\s]|$)(?<!\p{{M}}.)",
    regex.V1,
)
# Small capitals and boxed letters, which NFKC leaves. Two regional indicators are a flag.
_DECORATIVE = regex.compile(
    "[ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯǫʀꜱᴛᴜᴠᴡʏᴢ\u249c-\u24b5\U0001f110-\U0001f129\U0001f150-\U0001f189]"
    r"|(?<!\p{Regional_Indicator})\p{Regional_Indicator}(?!\p{Regional_Indicator})"
)
_MARKS = "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
_MARK = regex.compile(f"[{_MARKS}]")
# Normalizing sorts each run of marks in quadratic time, and no language stacks this many.
_MARK_PILE = regex.compile(r"(\p{M}{4})\p{M}+")
_DECORATED = regex.compile(rf"[\x00-\x7f\p{{Latin}}][{_MARKS}]|[{_MARKS}]{{2}}")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_LATIN = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)


def plain_letters(text: str, lexicon: Lexicon) -> str:
    """Bring disguised Latin letters back. Text really written in another script is kept."""
    text = _MARK_PILE.sub(r"\1", _INVISIBLE.sub("", text))
    text = _DECORATIVE.sub(lambda found: anyascii(found[0]).strip("()").lower(), text)
    text = unicodedata.normalize("NFKC", text)
    if _DECORATED.search(text):
        text = " ".join(_without_marks(word) for word in text.split(" "))
    if _OTHER_LETTER.search(text) and _LATIN.search(text):
        text = _without_look_alikes(text, lexicon)
    return text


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
