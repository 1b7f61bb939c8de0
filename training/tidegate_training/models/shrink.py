"""Narrows a BERT encoder: drops the attention heads and feed-forward units that it needs least.

Layer by layer, what is kept is refitted by least squares to give the wide model's states on some
windows. So each layer also makes up for the errors of those below it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tidegate.text.windows import bucket
from tidegate_training.models.slim import Layer, Layout, Slim, SlimShape, layout_of
from tidegate_training.specs import ShrinkSpec

_DAMPING = 1e-3
_UNITS_DROPPED_TOGETHER = 16


def shape_of(config: Any, spec: ShrinkSpec | None = None) -> SlimShape:
    """A Hugging Face BERT's own shape, or the one that `spec` narrows it to."""
    heads, units = config.num_attention_heads, config.intermediate_size
    return SlimShape(
        vocabulary=config.vocab_size,
        positions=config.max_position_embeddings,
        width=config.hidden_size,
        layers=config.num_hidden_layers,
        heads=min(heads, spec.heads) if spec else heads,
        head_size=config.hidden_size // heads,
        feed_forward=min(units, spec.feed_forward) if spec else units,
    )


@torch.no_grad()
def shrink(bert: Any, narrow: Slim, windows: Sequence[list[int]]) -> None:
    """Set the weights of `narrow` from a Hugging Face BERT."""
    embeddings = bert.embeddings
    narrow.table.weight.copy_(embeddings.word_embeddings.weight)
    narrow.positions.weight.copy_(
        embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
    )
    narrow.norm.load_state_dict(embeddings.LayerNorm.state_dict())
    batches = list(bucket(windows, 2048))
    layouts = [layout_of(torch.from_numpy(batch.attention_mask)) for batch in batches]
    wanted = states = torch.cat(
        [
            narrow.embed(torch.from_numpy(batch.input_ids).long(), layout)
            for batch, layout in zip(batches, layouts, strict=True)
        ]
    )
    layer: Any
    for original, layer in zip(bert.encoder.layer, narrow.layers, strict=True):
        wide = _converted(original, shape_of(bert.config))
        layer.mix_norm, layer.down_norm = wide.mix_norm, wide.down_norm

        wanted = wanted + wide.mix(_attend(wide, wanted, layouts))
        heads = _attend(wide, states, layouts)
        kept = _refit(layer.mix, heads, wanted - states, wide.head_size)
        thirds = torch.cat([kept + third * heads.shape[1] for third in range(3)])
        _copy_rows(layer.query_key_value, wide.query_key_value, thirds)
        wanted, states = map(wide.mix_norm, (wanted, states + layer.mix(heads[:, kept])))

        wanted = wanted + wide.down(wide.expand(wanted))
        units = wide.expand(states)
        kept = _refit(layer.down, units, wanted - states, 1)
        _copy_rows(layer.up, wide.up, kept)
        wanted, states = map(wide.down_norm, (wanted, states + layer.down(units[:, kept])))


def _converted(original: Any, shape: SlimShape) -> Layer:
    layer, attention = Layer(shape), original.attention
    parts = (attention.self.query, attention.self.key, attention.self.value)
    layer.query_key_value.weight.copy_(torch.cat([part.weight for part in parts]))
    layer.query_key_value.bias.copy_(torch.cat([part.bias for part in parts]))
    layer.mix, layer.mix_norm = attention.output.dense, attention.output.LayerNorm
    layer.up, layer.down = original.intermediate.dense, original.output.dense
    layer.down_norm = original.output.LayerNorm
    return layer


def _attend(layer: Layer, states: Tensor, layouts: Sequence[Layout]) -> Tensor:
    parts = states.split([len(layout.to_flat) for layout in layouts])
    return torch.cat(list(map(layer.attend, parts, layouts, strict=True)))


def _copy_rows(target: nn.Linear, source: nn.Linear, rows: Tensor) -> None:
    target.weight.copy_(source.weight[rows])
    target.bias.copy_(source.bias[rows])


def _refit(linear: nn.Linear, inputs: Tensor, outputs: Tensor, group: int) -> Tensor:
    """Fit `linear` on as many columns of `inputs` as it takes, and return those columns.

    They are dropped in runs of `group`, always those whose loss the others make up for best.
    """
    centred = inputs - inputs.mean(0)
    gram, cross = (centred.T @ centred).double(), (centred.T @ outputs).double()
    gram += _DAMPING * gram.diagonal().mean() * torch.eye(len(gram))
    inverse, kept = gram.inverse(), torch.arange(len(gram))
    weights = inverse @ cross
    while spare := (len(kept) - linear.in_features) // group:
        groups = torch.arange(len(kept)).view(-1, group)
        blocks, own = inverse[groups[:, :, None], groups[:, None, :]], weights[groups]
        harm = (own * torch.linalg.solve(blocks, own)).sum((1, 2))
        order = harm.argsort()
        count = min(spare, max(1, _UNITS_DROPPED_TOGETHER // group))
        gone, left = groups[order[:count]].flatten(), groups[order[count:].sort()[0]].flatten()
        share = inverse[left][:, gone] @ inverse[gone][:, gone].inverse()
        weights = weights[left] - share @ weights[gone]
        inverse = inverse[left][:, left] - share @ inverse[gone][:, left]
        kept = kept[left]
    linear.weight.copy_(weights.T)
    linear.bias.copy_(outputs.mean(0) - inputs.mean(0)[kept] @ weights.float())
    return kept
