"""A recipe: one TOML file that states a whole training run."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from tidegate.toml_file import Strict

Share = Annotated[float, Field(ge=0, le=1)]


class Column(Strict):
    """A label read from a column. Cells that `values` does not list are unknown."""

    column: str
    values: dict[str, Share]


class Source(Strict):
    file: str
    """Under `--data`; or, ending in `.toml`, templates beside the recipe."""
    text: str | None = None
    """The text column; by default any of the usual names."""
    labels: dict[str, str | Share | Column] = {}
    """For each label a column, a constant or a `Column`. The others are unknown."""
    where: dict[str, list[str]] = {}
    """Use only rows with one of these values in each column."""
    split: str | None = None
    """A column of `train` and `validation`; other rows are left out."""
    validation_share: Share = 0.05
    """Held out by text where there is no `split`."""
    take: PositiveInt | None = None
    """Use only this many training rows, the first ones."""
    passes: PositiveFloat = 1
    """How often each training row is seen; a fraction is a random sample."""
    first_sentence: bool = False
    """Use only each text's first sentence, where it has several."""
    teacher: list[str] = []
    """Labels that the teacher fills, on rows with no positive label."""


class TeacherSpec(Strict):
    name: str
    trust: Share = 1
    """Scales its scores, so that what people marked ranks above what it guessed."""


class HeadSpec(Strict):
    kind: Literal["plain", "lstm_cnn"] = "lstm_cnn"
    size: PositiveInt = 128
    dropout: Share = 0.1


class Fitting(Strict):
    epochs: PositiveInt = 1
    batch_tokens: PositiveInt = 1024
    learning_rate: PositiveFloat = 1e-3
    encoder_learning_rate: PositiveFloat = 1e-4
    weight_decay: float = 0.01
    warm_up: Share = 0.05
    clip: PositiveFloat = 1


class HybridSpec(Strict):
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    head: HeadSpec = HeadSpec()
    fit: Fitting = Fitting()


class ScreenSpec(Strict):
    embedding_size: PositiveInt = 64
    head: HeadSpec = HeadSpec(size=64)
    fit: Fitting = Fitting(
        epochs=3, batch_tokens=4096, learning_rate=3e-3, encoder_learning_rate=3e-3
    )
    recall_loss: Share = 0.01
    """The share of the hybrid's flags on each label that the screen may settle."""


class ThresholdSpec(Strict):
    flag_precision: Share = 0.85
    review_score: float = Field(default=0.35, gt=0.1, le=0.5)
    """The calibrated score from which a person should look."""


class Recipe(Strict):
    format: Literal[1] = 1
    name: str = Field(pattern=r"^[\w-][\w.-]*$")
    seed: int = 0
    labels: list[str] = Field(min_length=1)
    implied: dict[str, list[str]] = {}
    """A label that, where unknown, is the highest of some others."""
    severity: dict[str, PositiveInt] = {}
    languages: list[str] = []
    window: int = Field(default=96, ge=16, le=512)
    overlap: int = Field(default=16, ge=0)
    buried: int = Field(default=0, ge=0)
    """How many extra examples to make by putting a short text amid harmless ones."""
    start_from: str | None = None
    """A served model to continue from. Its tokenizer and networks replace the recipe's."""
    card: str | None = None
    """A Markdown file beside the recipe that becomes the model card."""
    data: list[Source] = Field(min_length=1)
    teacher: TeacherSpec | None = None
    hybrid: HybridSpec = HybridSpec()
    screen: ScreenSpec | None = None
    thresholds: ThresholdSpec = ThresholdSpec()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        named = {*self.severity, *self.implied}.union(*self.implied.values())
        for source in self.data:
            named.update(source.labels, source.teacher)
            if source.teacher and not self.teacher:
                raise ValueError(f"{source.file} asks a teacher, but there is no [teacher]")
        if strangers := named - set(self.labels):
            raise ValueError(f"{', '.join(sorted(strangers))} is not among the labels")
        if 2 * self.overlap > self.window:
            raise ValueError("overlap must be at most half of window")
        return self
