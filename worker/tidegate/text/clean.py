"""Cleaning: what a reader would see, spelled the way the model learned it. Linear in length."""

import functools
import html
import re
from collections import Counter

import regex

from tidegate.text.letters import OVERRIDE, as_displayed, plain_letters
from tidegate.text.lexicon import Lexicon
from tidegate.text.spelling import plain_spelling

CLEANING_VERSION = 1

_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,30});")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
# Only real tags go, and their attributes' values stay: "<you idiot>" and a link's target are text.
_INLINE_TAGS = "a|b|i|u|s|em|strong|span|font|small|big|sub|sup|code|mark|del|ins|strike|wbr"
_BLOCK_TAGS = "p|br|div|li|ul|ol|blockquote|pre|hr|img|h[1-6]|table|tr|td"
_TAG = re.compile(
    rf"</?(?:{_INLINE_TAGS}|({_BLOCK_TAGS}))((?: [\w-]{{1,30}}=[^<>]{{0,2000}})?) ?/?>"
    r"|<!--\s{0,9}-->|\[/?[bius]\]",
    re.IGNORECASE,
)
_ATTRIBUTE_NAME = re.compile(r" [\w-]{1,30}=|[\"']")
_EMPHASIS = re.compile(r"(\*\*|__|~~|\|\||`)([^\W_]{1,40})\1")
_SINGLE_EMPHASIS = re.compile(r"\b([a-zA-Z]{0,20})([*_])([a-zA-Z]{1,20})\2([a-zA-Z]{0,20})\b")
EMOJI = regex.compile(
    r"\p{Regional_Indicator}{2}"
    r"|\p{Extended_Pictographic}\p{Emoji_Modifier}?"
    r"(?:\u200d\p{Extended_Pictographic}\p{Emoji_Modifier}?){0,4}"
)
_REPEATED_EMOJI = regex.compile(r"((\p{Extended_Pictographic}\p{Emoji_Modifier}?) ?\2)(?: ?\2)++")
_ORNAMENT = regex.compile(r"(?V1)(?<=(\p{L})?)[\p{So}--\p{Emoji}](?=(\p{L})?)")
_HASH = re.compile(r"#(?<!\S#)(?=[^\W\d_])")
_MOST_REPEATS = 2


def clean(text: str, lexicon: Lexicon) -> str:
    """Undo markup and disguises, and leave single spaces. Emoji stay, for `in_words`."""
    if "&" in text:
        was_turned = OVERRIDE in text
        for _ in range(2):  # Exports often escape twice.
            text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        if OVERRIDE in text and not was_turned:  # A site may show the entity, or obey it.
            text = f"{as_displayed(text)}\n{text}"
    if not text.isprintable():
        text = _CONTROL.sub("", text)
    if "<" in text or "[" in text:
        text = _TAG.sub(_tag_text, text)
    if not text.isascii():
        text = plain_letters(text, lexicon)
    if "*" in text or "_" in text or "~" in text or "|" in text or "`" in text:
        text = " ".join(_without_emphasis(word, lexicon) for word in text.split(" "))
    return plain_spelling(text.replace("\n", "  "), lexicon)


def in_words(text: str) -> str:
    """Cleaned text as the tokenizer gets it. A `#` would break a word into other tokens."""
    return name_emoji(_HASH.sub("", text) if "#" in text else text)


def name_emoji(text: str) -> str:
    """Write each emoji as its bracketed English name, which the encoder has words for.

    A run keeps two of a kind. One that stands between many words moves behind them. Any other
    symbol that touches a word is an ornament, and goes.
    """
    if text.isascii():
        return text
    text = _REPEATED_EMOJI.sub(r"\1", _ORNAMENT.sub(_without_ornament, text))
    separators = [
        one for one, count in Counter(EMOJI.findall(text)).items() if count > _MOST_REPEATS
    ]
    named = EMOJI.sub(lambda found: " " if found[0] in separators else _emoji_name(found[0]), text)
    return "".join([named, *map(_emoji_name, separators)])


def _without_ornament(found: regex.Match[str]) -> str:
    """It leaves a space only between two letters: one before a full stop would move the score."""
    letters = len(list(filter(None, found.groups())))
    return (str(found[0]), "", " ")[letters]


@functools.lru_cache(maxsize=8192)
def _emoji_name(sequence: str) -> str:
    import emoji

    return emoji.demojize(sequence, delimiters=(" [", "] ")).replace("_", " ")


def _tag_text(tag: re.Match[str]) -> str:
    if tag[2]:
        return _ATTRIBUTE_NAME.sub(" ", tag[2]) + " "
    return " " if tag[1] else ""


def _without_emphasis(word: str, lexicon: Lexicon) -> str:
    def joined(found: re.Match[str]) -> str:
        whole = found[1] + found[3] + found[4]
        return whole if whole in lexicon else found[0]

    return word if "://" in word else _SINGLE_EMPHASIS.sub(joined, _EMPHASIS.sub(r"\2", word))
