"""Turns examples into what a network is fitted on: token windows, in batches by length."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

from tidegate.text.clean import clean, in_words
from tidegate.text.lexicon import Lexicon
from tidegate.text.reader import MAX_DISTINCT_BYTES, Reader
from tidegate_training.data.sources import Examples
from tidegate_training.data.splits import join
from tidegate_training.parallel import in_chunks

_WORD = regex.compile(r"(?<![@#\w/])\p{L}[\p{L}\p{M}]{0,23}(?![\w/])")
_STRETCHED = re.compile(r"(.)\1\1")
# Rarer words are mostly typing errors, foreign words and names, which must not ship in a model.
_FEWEST_TEXTS_FOR_A_WORD = 5
_BATCHES_SORTED_TOGETHER = 100


@dataclass
class Corpus:
    windows: list[list[int]]
    targets: NDArray[np.float32]
    passes: NDArray[np.float64]


def common_words(texts: Iterable[str]) -> list[str]:
    """The lexicon of these texts, commonest first."""

    def count(part: Sequence[str]) -> list[Counter[str]]:
        return [Counter(word for text in part for word in set(_WORD.findall(text.lower())))]

    counts: Counter[str] = Counter()
    for own in in_chunks(count, list(set(texts))):
        counts.update(own)
    words = [
        word
        for word, count in counts.items()
        if count >= _FEWEST_TEXTS_FOR_A_WORD and not _STRETCHED.search(word)
    ]
    return sorted(words, key=lambda word: (-counts[word], word))


def clean_texts(texts: Sequence[str], words: Sequence[str]) -> list[str]:
    """The texts as a tokenizer gets them."""
    lexicon = Lexicon(words)
    return in_chunks(
        lambda part: [in_words(clean(text[:MAX_DISTINCT_BYTES], lexicon)) for text in part], texts
    )


def build_corpus(parts: Sequence[Examples], reader: Reader) -> Corpus:
    """Each text's first window, since a label does not say which later one earned it."""
    texts, targets = join(parts)
    openings = in_chunks(reader.openings, texts)
    kept = np.flatnonzero(list(map(bool, openings)))
    passes = np.repeat([part.source.passes for part in parts], [len(part.texts) for part in parts])
    return Corpus(list(filter(None, openings)), targets[kept], passes[kept].astype(np.float64))


def amid_calm_text(corpus: Corpus, count: int, window: int, seed: int) -> Corpus:
    """Add short texts amid harmless ones, so that calm surroundings do not dilute a score.

    Half of the buried texts are harmless too, so that patchwork itself means nothing.
    """
    chance = np.random.default_rng(seed)
    highest = np.fmax.reduce(corpus.targets, axis=1)
    lengths = np.array([len(tokens) for tokens in corpus.windows])
    calm = np.flatnonzero((lengths <= window // 3) & (corpus.targets.max(axis=1) < 0.02))
    # Mild abuse too, which is the first to be lost.
    abusive = np.flatnonzero((lengths <= 2 * window // 3) & (highest > 0.4))
    if not count or not len(calm) or not len(abusive):
        return corpus
    chosen = np.concatenate([chance.choice(abusive, count // 2), chance.choice(calm, count // 2)])
    windows = []
    for row in chosen:
        first, *middle, last = corpus.windows[row]
        length = chance.integers(min(len(middle) + window // 8, window - 2), window - 1)
        while (
            len(middle) + len(filler := corpus.windows[calm[chance.integers(len(calm))]][1:-1])
            <= length
        ):
            middle = middle + filler if chance.random() < 0.5 else filler + middle
        windows.append([first, *middle, last])
    return Corpus(
        corpus.windows + windows,
        np.concatenate([corpus.targets, corpus.targets[chosen]]),
        np.concatenate([corpus.passes, np.ones(len(chosen))]),
    )


def plan_epochs(
    corpus: Corpus, epochs: int, batch_tokens: int, seed: int
) -> list[list[NDArray[np.intp]]]:
    """The rows of every step of each epoch. A seed gives one plan, so a run can resume."""
    chance = np.random.default_rng(seed)
    lengths = np.array([len(tokens) for tokens in corpus.windows])
    pool_size = max(1, int(_BATCHES_SORTED_TOGETHER * batch_tokens / lengths.mean()))
    plan: list[list[NDArray[np.intp]]] = [[] for _ in range(epochs)]
    for steps in plan:
        repeats = np.floor(corpus.passes + chance.random(len(lengths))).astype(np.intp)
        repeats[0] += not repeats.any()
        rows = chance.permutation(np.repeat(np.arange(len(lengths)), repeats))
        for start in range(0, len(rows), pool_size):
            pool = rows[start : start + pool_size]
            pool = pool[np.argsort(lengths[pool], kind="stable")]
            ends = np.flatnonzero(np.diff(np.cumsum(lengths[pool]) // batch_tokens)) + 1
            batches = np.split(pool, ends)
            steps += [batches[index] for index in chance.permutation(len(batches))]
    return plan
