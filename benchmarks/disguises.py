"""Ways to hide abuse from a filter, each applied to a whole comment."""

import re
import string

CALM = "We took the early train and had breakfast by the harbour. The market opened at nine. "


def words(change):
    return lambda text: re.sub(r"[A-Za-z]{4,}", lambda word: change(word[0]), text)


def swap(plain, disguised):
    return words(lambda word: word.translate(str.maketrans(plain, disguised)))


DISGUISES = {
    "invisible characters": words("\u200b".join),
    "look-alike letters": swap("aceiopsxy", "асеіорѕху"),
    "decorative alphabets": swap(
        string.ascii_lowercase, "".join(map(chr, range(0x1D4EA, 0x1D504)))
    ),
    "stacked marks": words(lambda word: "".join(f"{letter}\u0336\u0301" for letter in word)),
    "digits for letters": swap("aeios", "43105"),
    "spaced letters": words(" ".join),
    "dotted letters": words(".".join),
    "stretched letters": words(lambda word: re.sub("[aeiou]", lambda v: v[0] * 5, word, count=1)),
    "markup and entities": words(lambda w: f"&#{ord(w[0])};<b>{w[1]}</b>**{w[2]}**{w[3:]}"),
    "buried in calm text": lambda text: f"{CALM * 12}{text} {CALM * 12}",
}
