"""A recipe: one TOML file that states a whole training run."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from tidegate.policy import Thresholds
from tidegate.toml_file import Strict, read_toml, validate
from tidegate_training.specs import HybridSpec, NgramSpec, ScreenSpec, Share

Word = Annotated[str, Field(pattern=r"^\w+$")]


class Column(Strict):
    """A label read from a column. Cells that `values` does not list are unknown."""

    column: str
    values: dict[str, Share]


class Supervision(Strict):
    """What a source teaches, and how much."""

    labels: dict[str, str | Share | Column] = {}
    """For each label a column, a constant or a `Column`. The others are unknown."""
    passes: NonNegativeFloat = 1
    """How often each training row is seen in an epoch; a fraction is a random sample."""
    trust: Share | None = None
    """In place of the teacher's own."""


class Source(Supervision):
    file: str
    """A file or folder under `--data`; or, ending in `.toml`, templates beside the recipe."""
    beside: bool = False
    """The file is found from the recipe's folder, and not from `--data`."""
    text: str | None = None
    """The text column; by default any of the usual names."""
    passage: str | None = None
    """A column that, where it is filled, holds the part of the text that the labels are about."""
    classes: str | None = None
    """In place of `labels`: a column that names each row's one class."""
    listed: str | None = None
    """In place of `labels`: a column that lists each row's labels. The others are 0."""
    where: dict[str, list[str]] = {}
    """Use only rows with one of these values in each column."""
    split: str | None = None
    """A column of `train`, `validation` and `test`; other rows are left out."""
    validation_share: Share = 0.05
    """Without any split: held out by a hash of the text, so added rows move no others."""
    take: PositiveInt | None = None
    """Use only this many training rows, the first ones."""
    first_sentence: bool = False
    """Use only each text's first sentence, where it has several."""
    teacher: list[str] = []
    """Labels that the teacher fills, on rows with no positive label."""
    ensemble_share: Share | None = None
    """In place of the ensemble's own `share`."""
    second: Supervision = Supervision()
    """What differs in the hybrid's second round."""

    def in_second_round(self) -> Self:
        changed = {key: getattr(self.second, key) for key in self.second.model_fields_set}
        return self.model_copy(update=changed)


class Split(Strict):
    """Stratified parts, for the sources that have no `split` column."""

    by: Literal["text", "row"] = "text"
    """By text, repeats stay together. By row they leak into the test, as in most papers."""
    validation: float = Field(default=0.1, gt=0, lt=0.5)
    test: float = Field(default=0.1, ge=0, le=0.5)
    folds: int = Field(default=1, ge=1, le=20)
    """With several, each is the test part once."""


class Cleaning(Strict):
    """Written into the tokenizer, so that serving does the same."""

    lower_case: bool = False
    """For a cased encoder: shouted words stay whole, and a pruned vocabulary goes further."""
    stop_words: list[Word] = []
    suffixes: list[Word] = []
    """Stemming: the longest of these is cut from each word, if three characters stay."""


class TeacherSpec(Strict):
    name: str
    """A multilabel Hugging Face classifier, or a Tidegate model's folder."""
    trust: Share = 1
    """Scales its scores, so that what people marked ranks above what it guessed."""


class Member(Strict):
    name: str
    """As a teacher's."""
    weight: PositiveFloat = 1
    labels: list[str] = []
    """Those that it has a say in; by default all."""


class EnsembleSpec(Strict):
    members: list[Member] = Field(min_length=1)
    share: Share = 0.5
    """Of a target, where people gave a label too."""
    passes: PositiveFloat = 1
    """Multiplies every source's. A fraction of a source is drawn once, not in each epoch."""
    characters: PositiveInt = 1000
    """How much of each text is searched for the window that earned its label."""


class ThresholdSpec(Strict):
    flag_precision: Share = 0.85
    review_score: float = Field(default=0.35, gt=0.1, le=0.5)
    """The calibrated score from which a person should look."""
    sharpness: PositiveFloat = 1
    """Multiplies the calibrated logits, where validation is harder than real traffic."""
    odds: dict[str, PositiveFloat] = {}
    """Then multiplies a label's odds, where it is rarer in real traffic than in validation."""
    labels: dict[str, Thresholds] = {}
    """For some labels, keys that are stated and not measured."""


class Recipe(Strict):
    format: Literal[1] = 1
    name: str = Field(pattern=r"^[\w-][\w.-]*$")
    seed: int = Field(default=0, ge=0)
    task: Literal["multilabel", "multiclass", "binary"] = "multilabel"
    labels: list[str] = Field(min_length=1)
    harmless: str | None = None
    """The class that means no label applies. It gets no score, so it is never flagged."""
    implied: dict[str, list[str]] = {}
    """A label that, where unknown, is the highest of some others."""
    assumed_absent: list[str] = []
    """Labels that, where unknown, are 0 on rows with no positive label."""
    severity: dict[str, PositiveInt] = {}
    languages: list[str] = []
    window: int = Field(default=96, ge=16, le=512)
    served_window: int | None = Field(default=None, ge=16)
    """A shorter one for serving, in which calm text dilutes an abusive sentence less."""
    overlap: int = Field(default=16, ge=0)
    buried: int = Field(default=0, ge=0)
    """How many extra examples to make by putting a short text amid harmless ones."""
    noise: Share = 0
    """How many misspelt or disguised copies of training rows to add, as a share of them."""
    start_from: str | None = None
    """A served model to continue from. Its tokenizer and networks replace the recipe's."""
    card: str | None = None
    """A Markdown file beside the recipe that becomes the model card."""
    precision: Literal["no", "bf16", "fp16"] | None = None
    """Mixed precision while fitting; by default as accelerate was launched."""
    data: list[Source] = Field(min_length=1)
    relabelled: Source | None = None
    """A CSV beside the recipe: the `digest` of a training row's text, and its new `labels`."""
    split: Split | None = None
    validation_rows: PositiveInt | None = None
    """The most that any one source adds to validation, so that none outweighs the others."""
    sampling: Literal["none", "under", "over"] = "none"
    cleaning: Cleaning = Cleaning()
    teacher: TeacherSpec | None = None
    ensemble: EnsembleSpec | None = None
    hybrid: HybridSpec = HybridSpec()
    ngrams: NgramSpec | None = None
    screen: ScreenSpec | None = None
    thresholds: ThresholdSpec = ThresholdSpec()
    grid: dict[str, Any] = {}
    """Keys of this recipe, each with a list of values. Every combination is trained."""
    baselines: list[str] = []
    """Classical models to measure on the same parts: `lr/tfidf_char+tfidf_word`."""

    @model_validator(mode="after")
    def _labels_are_known(self) -> Self:
        named = {*self.severity, *self.implied, *self.assumed_absent}.union(*self.implied.values())
        named.update(self.thresholds.labels, self.thresholds.odds)
        for member in self.ensemble.members if self.ensemble else ():
            named.update(member.labels)
        for source in self.data:
            named.update(source.labels, source.second.labels, source.teacher)
        if strangers := named - set(self.labels):
            raise ValueError(f"{', '.join(sorted(strangers))} is not among the labels")
        if len({*self.labels, self.harmless}) <= len(self.labels):
            raise ValueError("name each label once, and leave the harmless class out of them")
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for source in self.data:
            if source.teacher and not (self.teacher or self.ensemble):
                raise ValueError(f"{source.file} asks a teacher, but there is no [teacher]")
            if source.classes and (source.labels or not self.harmless):
                raise ValueError(f"{source.file}: `classes` needs `harmless`, and no `labels`")
            if source.split and self.split and self.split.folds > 1:
                raise ValueError(f"{source.file}: folds cannot use a split column; leave it out")
        if self.hybrid.shrink and self.task == "multiclass":
            raise ValueError("`shrink` needs labels, and not classes")
        if self.task == "multiclass" and not self.harmless:
            raise ValueError("a multiclass task must name its `harmless` class")
        if self.task == "binary" and len(self.labels) > 1:
            raise ValueError("a binary task has one label")
        if (self.grid or self.baselines) and not self.split:
            raise ValueError("a grid or baselines need a [split] with a test part")
        if not 2 * self.overlap <= (self.served_window or self.window) <= self.window:
            raise ValueError(
                "a window must be twice the overlap, and served no longer than trained"
            )
        return self


def load_recipe(path: Path) -> Recipe:
    """`data_from` names a file beside the recipe, whose `[[data]]` come before the recipe's own."""
    stated = read_toml(path)
    if shared := stated.pop("data_from", None):
        stated["data"] = [
            *read_toml(path.parent / str(shared)).get("data", []),
            *stated.get("data", []),
        ]
    return validate(stated, Recipe, path)
