"""Layers that are stored as small integers and computed in floating point.

A quarter of the size or less. Unlike int8 arithmetic, it leaves every engine the same scores.
"""

import torch
from torch import Tensor, nn

# In standard deviations: the step at which sixteen levels fit normal values best.
_NIBBLE_STEP = 0.335
# A smaller table is not worth the coarser rounding.
_FEWEST_VALUES_FOR_NIBBLES = 2**24


def _quantize(weight: Tensor) -> tuple[Tensor, Tensor]:
    scale = weight.detach().abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
    return (weight.detach() / scale).round().to(torch.int8), scale


class CompactLinear(nn.Module):
    """Expands its weights when the file is loaded: to half precision on a GPU."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.codes, self.scale = _quantize(linear.weight)
        self.weight = self.codes * self.scale
        self.bias = torch.zeros(len(self.codes)) if linear.bias is None else linear.bias.detach()

    def forward(self, states: Tensor) -> Tensor:
        product = nn.functional.linear(states.to(self.weight.dtype), self.weight, self.bias)
        return product.to(states.dtype)

    @torch.jit.export
    def __getstate__(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.codes, self.scale, self.bias.float()

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, Tensor, Tensor]) -> None:
        self.codes, self.scale, bias = state
        precision = torch.float16 if bias.is_cuda else torch.float32
        self.weight = (self.codes * self.scale).to(precision)
        self.bias = bias.to(precision)
        self.training = False


class CompactEmbedding(nn.Module):
    """Expands only the rows that are looked up."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.codes, self.scale = _quantize(embedding.weight)

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.codes) * nn.functional.embedding(ids, self.scale)


class NibbleEmbedding(nn.Module):
    """Four bits a value. An encoder loses less by that than by half of its vocabulary."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.centre = embedding.weight.detach().mean(0)
        centred = embedding.weight.detach() - self.centre
        self.scale = _NIBBLE_STEP * centred.square().mean(1, keepdim=True).sqrt().clamp_min(1e-12)
        low, high = ((centred / self.scale).floor().clamp(-8, 7) + 8).to(torch.uint8).chunk(2, 1)
        self.codes = low + 16 * high

    def forward(self, ids: Tensor) -> Tensor:
        codes = nn.functional.embedding(ids, self.codes)
        levels = torch.cat([codes & 15, codes >> 4], -1).float() - 7.5
        return torch.addcmul(self.centre, levels, nn.functional.embedding(ids, self.scale))


def _compact_table(table: nn.Embedding) -> nn.Module:
    is_large = table.weight.numel() >= _FEWEST_VALUES_FOR_NIBBLES and table.embedding_dim % 2 == 0
    return NibbleEmbedding(table) if is_large else CompactEmbedding(table)


def round_as_stored(table: nn.Embedding) -> None:
    """So that the layers above a table are fitted to the values that they will be served."""
    table.weight.detach().copy_(_compact_table(table)(torch.arange(table.num_embeddings)))


def compact(module: nn.Module, table: nn.Embedding) -> None:
    """Replace one table and all linear layers below `module`, in place."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, torch.jit.script(CompactLinear(child)))
        elif child is table:
            setattr(module, name, torch.jit.script(_compact_table(table)))
        else:
            compact(child, table)


def expanded_state(exported: nn.Module) -> dict[str, Tensor]:
    """The state that an exported network had before `compact`, to within its rounding."""
    state = dict(exported.state_dict())
    for name, module in exported.named_modules():
        if hasattr(module, "codes") and hasattr(module, "bias"):
            state |= {f"{name}.weight": module.codes * module.scale, f"{name}.bias": module.bias}
        elif hasattr(module, "codes"):
            state[f"{name}.weight"] = module(torch.arange(len(module.codes)))
    return state
