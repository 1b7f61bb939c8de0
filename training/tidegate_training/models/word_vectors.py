"""Vectors for whole words: random, learned from the training texts, or read from GloVe's file."""

from collections import Counter
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from xopen import xopen

from tidegate.errors import TidegateError
from tidegate_training.models.skip_gram import learn_vectors
from tidegate_training.models.tokens import SPECIAL
from tidegate_training.specs import VectorsSpec

# Words of one text only stand in for the unknown word, which is learned that way. It also keeps
# names and addresses out of the model.
_FEWEST_TEXTS = 2
_SCALE = 0.3


def word_table(
    spec: VectorsSpec, sentences: list[list[str]], most: int, data: Path, seed: int
) -> tuple[list[str], Tensor]:
    """At most `most` words, and a table with a row for each special token and each word."""
    counts = Counter(chain.from_iterable(map(dict.fromkeys, sentences)))
    words = [word for word, count in counts.most_common(most) if count >= _FEWEST_TEXTS]
    known: dict[str, NDArray[np.float32]] = {}
    size = spec.size
    if spec.file:
        known = _read_glove(data / spec.file)
        size = len(next(iter(known.values())))
        words = list(dict.fromkeys([*words, *known]))[:most]
    elif spec.kind != "learned":
        known = learn_vectors(sentences, size, seed, subwords=spec.kind == "fasttext")
    table = np.random.default_rng(seed).normal(0, _SCALE, (len(SPECIAL) + len(words), size))
    if rows := [row for row, word in enumerate(words) if word in known]:
        vectors = np.array([known[words[row]] for row in rows])
        table[len(SPECIAL) :][rows] = _SCALE * vectors / vectors.std()
    return words, torch.from_numpy(table).float()


def _read_glove(path: Path) -> dict[str, NDArray[np.float32]]:
    """A few of the published words hold a space, so the first line gives the count of numbers."""
    known: dict[str, NDArray[np.float32]] = {}
    size = 0
    with suppress(ValueError), xopen(path, encoding="utf-8") as file:
        for line in filter(None, map(str.rstrip, file)):
            size = size or line.count(" ")
            word, *numbers = line.rsplit(" ", size)
            known.setdefault(word, np.array(numbers, np.float32).reshape(size))
        if size:
            return known
    raise TidegateError(f"{path} is not GloVe's text: a word and its numbers a line")
