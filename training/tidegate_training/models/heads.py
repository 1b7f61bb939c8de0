"""Heads: `(states, mask) -> logits`. All ignore padding, and all compile to TorchScript."""

import torch
from torch import Tensor, nn

from tidegate_training.recipe import HeadSpec


class Plain(nn.Module):
    """The mean of the real tokens."""

    def __init__(self, width: int, labels: int, spec: HeadSpec) -> None:
        super().__init__()
        self.dropout = nn.Dropout(spec.dropout)
        self.out = nn.Linear(width, labels)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        weights = mask.unsqueeze(2).to(states.dtype)
        logits: Tensor = self.out(self.dropout((states * weights).sum(1) / weights.sum(1)))
        return logits


class LstmCnn(nn.Module):
    """LSTM, dropout, convolution with ReLU, and the maximum over real tokens."""

    def __init__(self, width: int, labels: int, spec: HeadSpec) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, spec.size, batch_first=True)
        self.dropout = nn.Dropout(spec.dropout)
        self.convolution = nn.Linear(3 * spec.size, 2 * spec.size)
        self.out = nn.Linear(2 * spec.size, labels)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        # Padding is on the right, so a one-way LSTM reads it only after every real token.
        real = mask.unsqueeze(2).to(states.dtype)
        states = self.dropout(self.lstm(states)[0]) * real
        # A kernel of three as one matrix product: Conv1d prepares itself anew for every shape.
        edged = nn.functional.pad(states, (0, 0, 1, 1))
        features = self.convolution(torch.cat([edged[:, :-2], states, edged[:, 2:]], dim=2))
        logits: Tensor = self.out((features.relu() * real).amax(1))
        return logits


HEADS: dict[str, type[Plain | LstmCnn]] = {"plain": Plain, "lstm_cnn": LstmCnn}
