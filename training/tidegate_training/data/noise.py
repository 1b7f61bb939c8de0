"""Misspelt and disguised copies of training rows: what no cleaning rule can undo for certain.

Harmless rows are copied as often as abusive ones, so that odd spelling itself means nothing.
"""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tidegate_training.data.sources import Examples

_WORD = re.compile(r"[^\W\d_]{4,}")
_SYMBOLS = "✓✔★☆❝❞•·»«~^°§†※♡→*#"
_SEPARATORS = ["", "", "", "_", "-", ".", ",", "/", "+", "*", " • ", " | "]
_EMOJI = "✨🔥👏💅💯🙌👉🙂😊🌸🎉👀⭐💙🙏😂"
_SHORTHAND = {"you": "u", "your": "ur", "you're": "ur", "are": "r", "people": "ppl", "to": "2"}
_SOUNDS_LIKE = [
    *[("ck", "k"), ("c", "k"), ("s", "z"), ("f", "ph"), ("ph", "f"), ("i", "y"), ("i", "ee")],
    *[("er", "a"), ("ing", "in"), ("ou", "u"), ("oo", "u"), ("u", "v"), ("o", "0"), ("i", "1")],
    *[("e", "3"), ("a", "@"), ("s", "$"), ("i", "!"), ("g", "q"), ("th", "d"), ("l", "I")],
]


def noisy_copies(parts: Sequence[Examples], share: float, seed: int) -> list[Examples]:
    """`share` as many rows as each source adds to an epoch, each spoilt in one way."""
    chance = random.Random(seed)
    copies = []
    for examples in parts:
        rows, source = range(len(examples.texts)), examples.source
        if count := round(share * source.passes * len(rows)):
            chosen = examples.pick(np.array(chance.choices(rows, k=count)))
            texts = [chance.choice(_WAYS)(text, chance) for text in chosen.texts]
            once = source.model_copy(update={"passes": 1})
            copies.append(replace(chosen, source=once, texts=texts))
    return copies


def _misspelt(text: str, chance: random.Random) -> str:
    rate = chance.uniform(0.3, 0.9)
    return _WORD.sub(lambda w: _typo(w[0], chance) if chance.random() < rate else w[0], text)


def _typo(word: str, chance: random.Random) -> str:
    at = chance.randrange(1, len(word) - 1)
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    sounds = [word.replace(*pair, 1) for pair in _SOUNDS_LIKE if pair[0] in word]
    return chance.choice(
        [
            head + tail,
            head + tail[0] + letter + tail[1:],
            head + letter * 2 + tail,
            head + "*" + tail,
            head + chance.choice(" .-") + letter + tail,
            word[0] + re.sub("[aeiou]", "", word[1:], count=chance.randint(1, 2)),
            *chance.choices(sounds or [word], k=3),
        ]
    )


def _in_shorthand(text: str, chance: random.Random) -> str:
    def shortened(word: re.Match[str]) -> str:
        letters = word[0]
        vowels = [at for at in range(1, len(letters)) if letters[at] in "aeiou"]
        at = chance.choice(vowels) if vowels and chance.random() < 0.6 else len(letters)
        return letters[:at] + letters[at + 1 :]

    words = (_SHORTHAND.get(word.lower(), word) for word in text.split(" "))
    return _WORD.sub(shortened, " ".join(words))


def _with_emoji(text: str, chance: random.Random) -> str:
    """A cheerful emoji does not make abuse friendly."""
    emoji = chance.choice(_EMOJI)
    return chance.choice([text.replace(" ", f" {emoji} "), f"{text} {emoji}", f"{emoji} {text}"])


def _glued(text: str, chance: random.Random) -> str:
    separator, rate = chance.choice(_SEPARATORS), chance.choice([0.5, 1, 1])
    return re.sub(" ", lambda _: separator if chance.random() < rate else " ", text)


def _decorated(text: str, chance: random.Random) -> str:
    before, after = chance.choice(["", "", *_SYMBOLS[:9]]), chance.choice(_SYMBOLS)
    return _WORD.sub(lambda w: before + w[0] + after if chance.random() < 0.7 else w[0], text)


def _amid_gibberish(text: str, chance: random.Random) -> str:
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["".join(chance.choices(letters, k=chance.randint(3, 7))) for _ in range(6)]
    words.insert(chance.randint(0, 2), text)
    return " ".join(words[: chance.randint(3, 7)])


_WAYS: list[Callable[[str, random.Random], str]] = [
    *[_misspelt] * 5,
    *[_glued] * 3,
    *[_in_shorthand, _with_emoji] * 2,
    _decorated,
    _amid_gibberish,
]
