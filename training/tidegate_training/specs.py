"""The parts of a recipe that describe networks, and how they are fitted."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tidegate.toml_file import Strict

Share = Annotated[float, Field(ge=0, le=1)]

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class VectorsSpec(Strict):
    """An encoder that is one vector for each word."""

    kind: Literal["learned", "word2vec", "fasttext", "glove"]
    size: PositiveInt = 100
    file: str | None = None
    """GloVe's text file, under `--data`. Word2Vec and FastText learn from the training texts."""

    @model_validator(mode="after")
    def _has_file(self) -> Self:
        if (self.kind == "glove") != (self.file is not None):
            raise ValueError("glove needs a file, and the other kinds take none")
        return self


class HeadSpec(Strict):
    kind: str = "lstm_cnn"
    """A key of `models.heads.HEADS`."""
    size: PositiveInt = 128
    dropout: Share = 0.1
    layers: PositiveInt = 2
    """Of the stacked heads."""
    kernels: list[PositiveInt] = Field(default=[5, 6, 7], min_length=1)
    """The widths of parallel convolutions."""
    filters: PositiveInt = 128
    """Of each parallel convolution, or of the last of three in a row."""


class Fitting(Strict):
    epochs: PositiveInt = 1
    batch_tokens: PositiveInt = 1024
    """For all processes together, so a run learns the same on any number of them."""
    optimizer: Literal["adamw", "radam", "rmsprop", "adafactor"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    encoder_learning_rate: PositiveFloat | None = None
    """By default a tenth of `learning_rate` for a transformer, and all of it for word vectors."""
    weight_decay: float = Field(default=0.01, ge=0)
    warm_up: Share = 0.05
    clip: PositiveFloat = 1
    patience: PositiveInt | None = None
    """Stop after this many epochs with no better validation loss, and keep the best epoch."""
    temperature: float = Field(default=1, ge=1)
    """Softens targets between 0 and 1, so that a teacher's order among low scores is learned."""
    frozen: bool = False
    """Leave the whole encoder as it is."""
    frozen_layers: NonNegativeInt = 0
    """Leave a transformer's embeddings and lowest layers as they are."""
    tune_words: bool = False
    """Most words are too rare to move well, so a transformer's word vectors stay by default."""
    encoder_dropout: bool = False
    """Slow on a CPU, and a pass or two does not overfit."""


class NgramSpec(Strict):
    """A linear model of character n-grams, whose logits join the networks'."""

    longest: PositiveInt = 5
    buckets: PositiveInt = 2**18
    penalty: PositiveFloat = 0.1
    """Of the squared weights: 1 / C in scikit-learn's terms."""
    contrast: Share = 0.5
    """How far the penalty spares n-grams that tell a label apart. At 0 it treats all alike."""


class ShrinkSpec(Strict):
    """How a BERT encoder is narrowed before it is fitted."""

    heads: PositiveInt
    feed_forward: PositiveInt
    exit_after: PositiveInt
    """A window that is plainly fine after this many layers skips the rest."""


class HybridSpec(Strict):
    encoder: str | VectorsSpec = ENGLISH_ENCODER
    """A Hugging Face name or folder, or word vectors."""
    layers: PositiveInt | None = None
    """Keep only this many of a transformer's layers, the lowest."""
    vocabulary: int | None = Field(default=None, ge=16)
    """Prune the vocabulary to about this many tokens."""
    scripts: list[str] = []
    """Unicode scripts whose likeliest tokens survive pruning, though no training row uses them."""
    new_vocabulary: bool = False
    """Choose the tokens anew for the model in `start_from`, which was built on `encoder`."""
    shrink: ShrinkSpec | None = None
    exit_recall_loss: Share = 0.01
    """The share of the hits on each label that a narrowed encoder's early exit may lose."""
    head: HeadSpec = HeadSpec()
    fit: Fitting = Fitting()
    keep: Share = 0
    """The fitted weights move this share of the way back to the first ones, and so forget less."""
    second: Fitting | None = None
    """A second round of fitting, on the data as each source's `second` changes it."""


class ScreenSpec(Strict):
    embedding_size: PositiveInt = 64
    head: HeadSpec = HeadSpec(size=64)
    fit: Fitting = Fitting(epochs=3, batch_tokens=4096, learning_rate=3e-3)
    recall_loss: Share = 0.01
    """The share of the hybrid's hits that the screen may settle, on each label and threshold."""
