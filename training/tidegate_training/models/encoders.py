"""Encoders: `(input_ids, mask) -> states`, one vector of `width` for each token."""

from typing import Any

import torch
from torch import Tensor, nn

from tidegate_training.models.slim import Slim
from tidegate_training.specs import Fitting


class Transformer(nn.Module):
    """A Hugging Face model of the BERT family."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.width: int = model.config.hidden_size
        self.model = model
        if hasattr(model, "pooler"):
            model.pooler = None

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.model(input_ids=input_ids, attention_mask=mask)[0]
        return states

    def words(self) -> nn.Embedding:
        table: nn.Embedding = self.model.get_input_embeddings()
        return table

    def set_words(self, vectors: Tensor) -> None:
        self.model.set_input_embeddings(nn.Embedding.from_pretrained(vectors.detach()))
        self.model.config.vocab_size = len(vectors)

    def prepare(self, spec: Fitting) -> None:
        """Choose what learns, and whether it drops out."""
        self.requires_grad_(not spec.frozen).train(spec.encoder_dropout and not spec.frozen)
        if not spec.tune_words:
            self.words().requires_grad_(False)
        if spec.frozen_layers:
            stack = next(part for part in self.modules() if isinstance(part, nn.ModuleList))
            for part in (self.model.embeddings, stack[: spec.frozen_layers]):
                part.requires_grad_(False)


class Vectors(nn.Module):
    """One vector for each token, whatever stands around it."""

    def __init__(self, start: Tensor) -> None:
        super().__init__()
        self.width = start.shape[1]
        self.table: nn.Embedding = nn.Embedding.from_pretrained(start.clone())

    @classmethod
    def narrowed(cls, vectors: Tensor, width: int) -> Vectors:
        """Started from the principal components of wider ones."""
        centred = vectors.detach() - vectors.detach().mean(0)
        start = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -width:]
        return cls(0.5 * start / start.std())

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.table(input_ids)
        return states

    def words(self) -> nn.Embedding:
        return self.table

    def prepare(self, spec: Fitting) -> None:
        self.requires_grad_(not spec.frozen)


Encoder = Transformer | Slim | Vectors
