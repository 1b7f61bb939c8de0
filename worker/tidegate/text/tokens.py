"""Turns cleaned text into a model's token ids."""

from collections.abc import Callable, Sequence
from itertools import chain

from tokenizers import Tokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer, Lowercase

_MOST_REMEMBERED = 100_000
_LONGEST_REMEMBERED = 20
_SAMPLE = "the cat , it sat on 2 mats."


class Tokens:
    """Changes the tokenizer that it is given. Safe to share between threads."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        # A tokenizer file may pad and truncate on its own, which would cut long text silently.
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # A comment that spells "[SEP]" is text, not a control token.
        tokenizer.encode_special_tokens = True
        self.frame: list[int] = tokenizer.encode("").ids
        """The tokens that open and close a window."""
        self._normalize = _take_normalizer(tokenizer)
        self._tokenizer = tokenizer
        self._words: dict[str, tuple[int, ...]] = {}
        # A byte-level tokenizer spells a word otherwise after a space.
        whole, *words = self._encode([_SAMPLE, *_SAMPLE.split()])
        self._goes_by_words = whole == list(chain(*words))

    def of(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens, with no frame. Looking a word up is far quicker than splitting it."""
        normal = list(map(self._normalize, texts))
        if not self._goes_by_words:
            return self._encode(normal)
        split = [text.split() for text in normal]
        known = self._words  # Other threads only add to it, or put a new one in its place.
        if len(known) > _MOST_REMEMBERED:
            known = self._words = {}
        new = list(set(chain.from_iterable(split)).difference(known))
        found = dict(zip(new, map(tuple, self._encode(new)), strict=True))
        known.update({word: ids for word, ids in found.items() if len(word) <= _LONGEST_REMEMBERED})
        return [
            [n for word in words for n in known.get(word) or found.get(word, ())] for words in split
        ]

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]


def _take_normalizer(tokenizer: Tokenizer) -> Callable[[str], str]:
    """Takes over the tokenizer's normalizing, which is slow at what is only lower-casing."""
    own, tokenizer.normalizer = tokenizer.normalizer, None
    lowers = isinstance(own, Lowercase) or (isinstance(own, BertNormalizer) and own.lowercase)
    # WordPiece gives up on a whole word for one character that it lacks, so such a letter stands
    # apart, and such a symbol goes.
    inside_words = None
    if isinstance(tokenizer.model, WordPiece):
        inside_words = {token[2:] for token in tokenizer.get_vocab() if token[:-1] == "##"} | {" "}

    def normalize(text: str) -> str:
        if lowers and text.isascii():
            return text.lower()
        text = own.normalize_str(text) if own else text
        if inside_words and (strangers := set(text) - inside_words):
            strangers = {one for one in strangers if not one.isascii()}
            text = text.translate({ord(s): f" {s} " if s.isalnum() else " " for s in strangers})
        return " ".join(text.split())

    return normalize
