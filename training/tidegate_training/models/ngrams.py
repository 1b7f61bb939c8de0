"""A linear model over hashed character n-grams, weighted by TF-IDF.

A word spelled a new way falls into other tokens, but keeps most of its n-grams. The characters are
rebuilt from the token ids, so the served model's inputs stay as they are.
"""

import torch
from tokenizers import Tokenizer
from tokenizers.models import WordLevel, WordPiece
from torch import Tensor, nn

from tidegate_training.specs import NgramSpec

_LONGEST_TOKEN = 16


class Ngrams(nn.Module):
    letters: Tensor
    rarity: Tensor

    def __init__(self, tokenizer: Tokenizer, labels: int, spec: NgramSpec) -> None:
        super().__init__()
        self.longest = spec.longest
        self.buckets = spec.buckets
        self.table = nn.Embedding.from_pretrained(torch.zeros(spec.buckets, labels))
        self.bias = nn.Parameter(torch.zeros(labels), requires_grad=False)
        self.register_buffer("letters", letters_of(tokenizer))
        self.register_buffer("rarity", torch.ones(spec.buckets, dtype=torch.float16))

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        rows, grams, values = self.features(input_ids, mask)
        sums = self.bias.expand(input_ids.shape[0], -1)
        return sums.index_add(0, rows, self.table(grams) * values.unsqueeze(1))

    def features(self, input_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's n-grams once: the row, the bucket, and its share of the row's unit length."""
        rows, grams, counts = self._count(input_ids, mask)
        values = (1 + counts.float().log()) * self.rarity.index_select(0, grams)
        squares = values.new_zeros(input_ids.shape[0]).index_add(0, rows, values * values)
        return rows, grams, values * squares.clamp_min(1e-6).rsqrt().index_select(0, rows)

    def _count(self, input_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        spelled = self.letters[input_ids.long()] * (mask != 0).unsqueeze(2)
        places = spelled.flatten().nonzero()[:, 0]
        letters = spelled.flatten().index_select(0, places).long()
        rows = places // (spelled.shape[1] * spelled.shape[2])
        hashes = torch.zeros_like(letters)
        keys = []
        for extra in range(self.longest):
            hashes = (hashes[: letters[extra:].shape[0]] * 1_000_003 + letters[extra:]) % 2147483647
            owners = rows[extra:]
            within_a_row = owners == rows[: owners.shape[0]]
            keys.append((owners * self.buckets + hashes % self.buckets).masked_select(within_a_row))
        found, counts = torch.unique_consecutive(torch.cat(keys).sort()[0], return_counts=True)
        return found // self.buckets, found % self.buckets, counts


def letters_of(tokenizer: Tokenizer) -> Tensor:
    """Each token's characters, folded into a byte each. Any one alphabet stays distinct."""
    special = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    marks_word_starts = not isinstance(tokenizer.model, WordPiece | WordLevel)
    vocabulary = tokenizer.get_vocab()
    table = bytearray(_LONGEST_TOKEN * (max(vocabulary.values()) + 1))
    for token, number in vocabulary.items():
        if token in special:
            token = " "
        elif marks_word_starts:
            token = token.replace("▁", " ")
        else:
            token = token[2:] if token.startswith("##") else " " + token
        codes = bytes(ord(letter) % 255 + 1 for letter in token[:_LONGEST_TOKEN])
        table[number * _LONGEST_TOKEN : number * _LONGEST_TOKEN + len(codes)] = codes
    return torch.frombuffer(table, dtype=torch.uint8).view(-1, _LONGEST_TOKEN).clone()
