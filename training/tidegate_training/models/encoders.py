"""Encoders: `(input_ids, mask) -> states`, one vector of `width` for each token."""

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from tidegate.errors import TidegateError


class Transformer(nn.Module):
    """A BERT's layers, called directly: its own `forward` would bake a device into a trace."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        if model.config.model_type not in ("bert", "roberta", "xlm-roberta"):
            raise TidegateError(
                f"a {model.config.model_type} encoder is not supported; use BERT, RoBERTa or XLM-R"
            )
        self.width: int = model.config.hidden_size
        self.embeddings = model.get_submodule("embeddings")
        self.layers = model.get_submodule("encoder")
        # Most words are too rare in a training set to move well, and unseen ones stay comparable.
        self.embeddings.get_submodule("word_embeddings").requires_grad_(False)

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        embedded = self.embeddings(input_ids=input_ids, token_type_ids=input_ids * 0)
        states: Tensor = self.layers(embedded, attention_mask=(mask != 0)[:, None, None, :])[0]
        return states

    def word_vectors(self) -> Tensor:
        return self.embeddings.get_parameter("word_embeddings.weight").detach()


class Embeddings(nn.Module):
    """Learned vectors, started from the principal components of a larger encoder's."""

    def __init__(self, word_vectors: Tensor, width: int) -> None:
        super().__init__()
        centred = word_vectors - word_vectors.mean(0)
        directions = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -width:]
        start = centred @ directions
        self.width = start.shape[1]
        self.table = nn.Embedding.from_pretrained(0.5 * start / start.std(), freeze=False)

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.table(input_ids)
        return states
