"""An encoder with a head: `(input_ids, mask) -> logits`. The same class is fitted and exported."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from tidegate.text.windows import bucket
from tidegate_training.models.encoders import Encoder
from tidegate_training.models.heads import build_head
from tidegate_training.models.ngrams import Ngrams
from tidegate_training.specs import HeadSpec


class Classifier(nn.Module):
    line: Tensor
    """Calibration, for each label: the network's slope, the n-grams' slope, and an intercept."""

    def __init__(self, encoder: Encoder, head: HeadSpec, labels: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = build_head(encoder.width, head)
        self.dropout = nn.Dropout(head.dropout)
        self.out = nn.Linear(self.head.width, labels)
        self.ngrams: Ngrams | None = None
        self.register_buffer("line", torch.eye(3)[:, :1].repeat(1, labels))

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        # Batches are padded to a few lengths; the columns that no row uses cost time.
        length = int(mask.sum(1).max())
        input_ids, mask = input_ids[:, :length].long(), mask[:, :length]
        features = self.head(self.encoder(input_ids, mask).float(), mask.unsqueeze(2).float())
        logits: Tensor = self.out(self.dropout(features)) * self.line[0] + self.line[2]
        if self.ngrams is not None:
            logits = logits + self.ngrams(input_ids, mask) * self.line[1]
        return logits


@torch.no_grad()
def run(network: nn.Module, windows: Sequence[list[int]]) -> Tensor:
    """A network's logits, or a whole exported module's scores, for each window."""
    device = next(network.buffers()).device
    rows, outputs = [], []
    with torch.jit.optimized_execution(False):
        for batch in bucket(windows, 32_768 if device.type == "cuda" else 4096):
            inputs = (
                torch.from_numpy(a).to(device) for a in (batch.input_ids, batch.attention_mask)
            )
            output = network(*inputs)
            outputs.append(output[0] if isinstance(output, tuple) else output)
            rows.append(batch.rows)
    return torch.cat(outputs).cpu()[np.argsort(np.concatenate(rows))]
