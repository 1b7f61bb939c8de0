"""What heads are built from. `real` is 1 for a token and 0 for the padding on its right.

Sequence layers give zeros for the padding, and nothing that they give a token depends on it.
"""

import torch
from torch import Tensor, nn


def highest(states: Tensor, real: Tensor) -> Tensor:
    return states.masked_fill(real == 0, float("-inf")).amax(1)


def last(states: Tensor, real: Tensor) -> Tensor:
    places = (real.sum(1, keepdim=True).long() - 1).expand(-1, -1, states.shape[2])
    return states.gather(1, places)[:, 0]


class OneWay(nn.Module):
    def __init__(self, cell: type[nn.LSTM | nn.GRU], width: int, size: int) -> None:
        super().__init__()
        self.width = size
        self.cell = cell(width, size, batch_first=True)

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102 (TorchScript skips only a bare test.)
            if torch.is_autocast_enabled("cpu"):  # Most CPUs have no LSTM in bf16.
                with torch.autocast("cpu", enabled=False):
                    return self.forward(states.float(), real)
        read: Tensor = self.cell(states)[0]
        return read * real


class TwoWay(nn.Module):
    """Reverses each row within its own length. Packed sequences would need the CPU."""

    def __init__(self, cell: type[nn.LSTM | nn.GRU], width: int, size: int) -> None:
        super().__init__()
        self.width = 2 * size
        self.onward = OneWay(cell, width, size)
        self.back = OneWay(cell, width, size)

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        steps = real.long()
        mirror = steps.sum(1, keepdim=True) - steps.cumsum(1)
        back = self.back(states.gather(1, mirror.expand_as(states)), real)
        back = back.gather(1, mirror.expand_as(back)) * real
        return torch.cat([self.onward(states, real), back], 2)


class SelfAttention(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.width = 2 * size
        self.project = nn.Linear(width, 3 * self.width)

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        query, key, value = self.project(states).chunk(3, 2)
        allowed = real.transpose(1, 2) != 0
        mixed: Tensor = value + nn.functional.scaled_dot_product_attention(
            query, key, value, allowed
        )
        return mixed * real


class Convolution(nn.Module):
    """With ReLU, as one matrix product: Conv1d prepares itself anew for every shape."""

    def __init__(self, width: int, filters: int, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.linear = nn.Linear(kernel * width, filters)

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        if self.kernel > 1:
            edges = (0, 0, (self.kernel - 1) // 2, self.kernel // 2)
            width, flat = states.shape[2], nn.functional.pad(states * real, edges).flatten(1)
            states = flat.unfold(1, self.kernel * width, width)
        features: Tensor = self.linear(states)
        return features.relu() * real


class Phrases(nn.Module):
    """Parallel convolutions, each pooled to its highest value."""

    def __init__(self, width: int, filters: int, kernels: list[int]) -> None:
        super().__init__()
        self.width = filters * len(kernels)
        self.convolutions = nn.ModuleList(Convolution(width, filters, k) for k in kernels)

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        pooled = []
        for convolution in self.convolutions:
            pooled.append(convolution(states, real).amax(1))
        return torch.cat(pooled, 1)
