"""An encoder with a head."""

from torch import Tensor, nn

from tidegate_training.models.encoders import Embeddings, Transformer
from tidegate_training.models.heads import HEADS
from tidegate_training.recipe import HeadSpec


class Classifier(nn.Module):
    def __init__(self, encoder: Transformer | Embeddings, head: HeadSpec, labels: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = HEADS[head.kind](encoder.width, labels, head)

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.head(self.encoder(input_ids, mask), mask)
        return logits
