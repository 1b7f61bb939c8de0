"""Word2Vec's skip-gram with negative sampling, and FastText's variant of it."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_EPOCHS = 10
_WINDOW = 5
_NEGATIVES = 5
# A batch's pairs share this many negatives, which together weigh as `_NEGATIVES`.
_SHARED_NEGATIVES = 64
_BATCH_PAIRS = 4096
# Words that make up more than this share of the text are skipped part of the time.
_COMMON_SHARE = 1e-3
_NGRAM_SIZES = range(3, 7)


def learn_vectors(
    sentences: Sequence[Sequence[str]], size: int, seed: int, *, subwords: bool = False
) -> dict[str, NDArray[np.float32]]:
    """With `subwords`, a word's vector is the mean of its own and its character n-grams'."""
    counts = Counter(chain(*sentences))
    if not counts:
        return {}
    torch.manual_seed(seed)
    numbers = {word: number for number, word in enumerate(counts)}
    text = torch.tensor([numbers[word] for word in chain(*sentences)])
    owners = torch.repeat_interleave(torch.tensor(list(map(len, sentences))))
    shares = torch.tensor(list(counts.values())) / len(text)
    kept_share = (_COMMON_SHARE / shares).sqrt() + _COMMON_SHARE / shares

    words, contexts = (
        _Words(list(counts), size, subwords),
        nn.Embedding(len(counts), size, sparse=True),
    )
    nn.init.zeros_(contexts.weight)
    optimizer = torch.optim.Adagrad([*words.parameters(), contexts.weight], lr=0.1)
    for _ in range(_EPOCHS):
        kept = torch.rand(len(text)) < kept_share[text]
        for pairs in _pairs(text[kept], owners[kept]).split(_BATCH_PAIRS):
            centres = words(pairs[:, 0])
            near = (centres * contexts(pairs[:, 1])).sum(1)
            far = centres @ contexts((shares**0.75).multinomial(_SHARED_NEGATIVES, True)).T
            loss = nn.functional.softplus(-near) + _NEGATIVES * nn.functional.softplus(far).mean(1)
            optimizer.zero_grad()
            loss.sum().backward()
            with torch.sparse.check_sparse_tensor_invariants(False):
                optimizer.step()
    return dict(zip(counts, words(torch.arange(len(counts))).detach().numpy(), strict=True))


class _Words(nn.Module):
    def __init__(self, words: Sequence[str], size: int, subwords: bool) -> None:
        super().__init__()
        pieces: dict[str, int] = {}
        spelled = [
            [pieces.setdefault(piece, len(pieces)) for piece in _pieces(f"<{word}>", subwords)]
            for word in words
        ]
        self._pieces = torch.tensor(list(chain(*spelled)))
        self._lengths = torch.tensor(list(map(len, spelled)))
        self._starts = self._lengths.cumsum(0) - self._lengths
        self.table = nn.EmbeddingBag(len(pieces), size, sparse=True)
        nn.init.uniform_(self.table.weight, -1 / size, 1 / size)

    def forward(self, words: Tensor) -> Tensor:
        distinct, places = words.unique(return_inverse=True)
        lengths = self._lengths[distinct]
        offsets = lengths.cumsum(0) - lengths
        shifts = (self._starts[distinct] - offsets).repeat_interleave(lengths)
        vectors: Tensor = self.table(self._pieces[shifts + torch.arange(len(shifts))], offsets)
        return vectors.index_select(0, places)


def _pieces(word: str, subwords: bool) -> list[str]:
    sizes = _NGRAM_SIZES if subwords else ()
    return [word, *(word[at : at + size] for size in sizes for at in range(len(word) - size + 1))]


def _pairs(text: Tensor, owners: Tensor) -> Tensor:
    """Words of one sentence, both ways round and shuffled. Nearer ones are drawn more often."""
    found = []
    for gap in range(1, _WINDOW + 1):
        is_drawn = torch.rand(len(text[gap:])) < 1 - (gap - 1) / _WINDOW
        pairs = torch.stack([text[:-gap], text[gap:]], 1)[
            is_drawn & (owners[:-gap] == owners[gap:])
        ]
        found += [pairs, pairs.flip(1)]
    pairs = torch.cat(found)
    return pairs[torch.randperm(len(pairs))]
