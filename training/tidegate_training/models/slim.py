"""A BERT encoder of any width that spends nothing on padding, and can stop part of the way up."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tidegate.toml_file import Strict
from tidegate_training.specs import Fitting


class SlimShape(Strict):
    vocabulary: int
    positions: int
    width: int
    layers: int
    heads: int
    head_size: int
    feed_forward: int


class Layout(NamedTuple):
    """How a batch's real tokens, kept in one flat run, map to its padded rows."""

    to_flat: Tensor
    to_padded: Tensor
    allowed: Tensor


def layout_of(mask: Tensor) -> Layout:
    real = (mask != 0).flatten()
    return Layout(real.nonzero()[:, 0], real.cumsum(0) - 1, (mask != 0)[:, None, None, :])


def padded(states: Tensor, layout: Layout) -> Tensor:
    """Padding repeats the row's last token."""
    rows, length = layout.allowed.shape[0], layout.allowed.shape[3]
    return states.index_select(0, layout.to_padded).view(rows, length, -1)


class Layer(nn.Module):
    def __init__(self, shape: SlimShape) -> None:
        super().__init__()
        self.head_size = shape.head_size
        self.query_key_value = nn.Linear(shape.width, 3 * shape.heads * shape.head_size)
        self.mix = nn.Linear(shape.heads * shape.head_size, shape.width)
        self.mix_norm = nn.LayerNorm(shape.width, eps=1e-12)
        self.up = nn.Linear(shape.width, shape.feed_forward)
        self.down = nn.Linear(shape.feed_forward, shape.width)
        self.down_norm = nn.LayerNorm(shape.width, eps=1e-12)

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        states = self.mix_norm(states + self.mix(self.attend(states, layout)))
        result: Tensor = self.down_norm(states + self.down(self.expand(states)))
        return result

    def attend(self, states: Tensor, layout: Layout) -> Tensor:
        """Each head's output, side by side."""
        parts = self.query_key_value(states.to(self.up.weight.dtype))
        # On a CPU the fused kernel is fastest in float32.
        parts = padded(parts if torch.is_grad_enabled() or parts.is_cuda else parts.float(), layout)
        parts = parts.view(parts.shape[0], parts.shape[1], 3, -1, self.head_size)
        query, key, value = parts.permute(2, 0, 3, 1, 4).unbind(0)
        if torch.is_grad_enabled():  # The fused kernel is slow to differentiate on a CPU.
            weights = query @ key.transpose(2, 3) * self.head_size**-0.5
            mixed = weights.masked_fill(~layout.allowed, float("-inf")).softmax(3) @ value
        else:
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, layout.allowed)
        tokens: Tensor = mixed.transpose(1, 2).flatten(2).flatten(0, 1)
        return tokens.index_select(0, layout.to_flat)

    def expand(self, states: Tensor) -> Tensor:
        return nn.functional.gelu(self.up(states.to(self.up.weight.dtype)))


class Slim(nn.Module):
    def __init__(self, shape: SlimShape) -> None:
        super().__init__()
        self.width = shape.width
        self.depth = shape.layers
        self.table = nn.Embedding(shape.vocabulary, shape.width)
        self.positions = nn.Embedding(shape.positions, shape.width)
        self.norm = nn.LayerNorm(shape.width, eps=1e-12)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        layout = layout_of(mask)
        return padded(self.climb(self.embed(input_ids, layout), layout, 0, self.depth), layout)

    def embed(self, input_ids: Tensor, layout: Layout) -> Tensor:
        words = self.table(input_ids.flatten().index_select(0, layout.to_flat))
        states: Tensor = self.norm(words + self.positions(layout.to_flat % input_ids.shape[1]))
        return states

    def climb(self, states: Tensor, layout: Layout, start: int, end: int) -> Tensor:
        for number, layer in enumerate(self.layers):
            if start <= number < end:
                states = layer(states, layout)
        return states

    def words(self) -> nn.Embedding:
        return self.table

    def prepare(self, spec: Fitting) -> None:
        """Choose what learns."""
        self.requires_grad_(not spec.frozen)
        self.table.requires_grad_(spec.tune_words and not spec.frozen)
        if spec.frozen_layers:
            for part in (self.table, self.positions, self.norm, self.layers[: spec.frozen_layers]):
                part.requires_grad_(False)
