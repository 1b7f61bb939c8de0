"""A whole run: read the data, fit the hybrid, distil the screen, calibrate and export."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tidegate.errors import TidegateError
from tidegate.model_folder import ModelFolder
from tidegate.policy import Thresholds
from tidegate_training.data.corpus import Corpus, build_corpus, bury, common_words
from tidegate_training.data.sources import Examples, fill_from_teacher, fill_implied, load_source
from tidegate_training.export.calibrate import calibrate
from tidegate_training.export.folder import Exported, Vocabulary, add_version
from tidegate_training.export.script import compile_networks
from tidegate_training.fit import fit
from tidegate_training.models.start import from_pretrained, from_served
from tidegate_training.recipe import Recipe


@dataclass(frozen=True)
class Folders:
    recipe: Path
    data: Path
    work: Path
    """Checkpoints and the teacher's answers."""
    out: Path


def train(recipe: Recipe, folders: Folders) -> Path:
    """Returns the new version's folder."""
    card = (folders.recipe / recipe.card).read_text("utf-8") if recipe.card else None
    loaded = [load_source(source, recipe, folders.recipe, folders.data) for source in recipe.data]
    training, held_out = zip(*loaded, strict=True)
    parent = ModelFolder.find(recipe.start_from) if recipe.start_from else None
    can_calibrate = any(examples.texts for examples in held_out)
    if not parent:
        if not can_calibrate:
            raise TidegateError("no row is held out for validation; add rows")
        _require_positives(training, recipe)
    start = from_served(parent, recipe) if parent else from_pretrained(recipe)

    folders.work.mkdir(parents=True, exist_ok=True)
    for examples in training:
        fill_from_teacher(examples, recipe, folders.work / "teacher.npz")
        fill_implied(examples, recipe)
    words = common_words(text for examples in training for text in examples.texts)
    words = list(dict.fromkeys([*(parent.words() if parent else []), *words]))
    vocabulary = Vocabulary(start.tokenizer, words)
    reader = vocabulary.reader(recipe)
    corpus = bury(build_corpus(training, reader), recipe.buried, recipe.window, recipe.seed)

    lineage = (recipe.seed, recipe.hybrid, parent and parent.manifest.checksums)
    checkpoint = _checkpoint(folders.work, "hybrid", corpus, lineage)
    scores = fit(start.hybrid, corpus, recipe.hybrid.fit, recipe.seed, checkpoint)
    if start.screen and recipe.screen:
        taught = _distilled(corpus, scores)
        spec = recipe.screen.model_dump(exclude={"recall_loss"})
        checkpoint = _checkpoint(folders.work, "screen", taught, (lineage, spec))
        fit(start.screen, taught, recipe.screen.fit, recipe.seed, checkpoint)

    module = compile_networks(start.hybrid, start.screen)
    thresholds = parent.manifest.thresholds if parent else {}
    if can_calibrate:
        validation = build_corpus(_without_one_sided_labels(held_out), reader)
        thresholds = calibrate(module, validation, recipe, thresholds)
    elif start.cutoffs is not None:
        module.cutoffs.copy_(start.cutoffs)
    card = card or _plain_card(recipe, training, thresholds)
    exported = Exported(module, vocabulary, thresholds, start.shapes, card)
    return add_version(folders.out, recipe, exported)


def _require_positives(training: Sequence[Examples], recipe: Recipe) -> None:
    positives = (np.concatenate([examples.targets for examples in training]) >= 0.5).any(axis=0)
    filled = set(recipe.implied).union(*(source.teacher for source in recipe.data))
    for label, found in zip(recipe.labels, np.ravel(positives), strict=True):
        if not found and label not in filled:
            raise TidegateError(f"no training row is positive for {label}")


def _checkpoint(work: Path, network: str, corpus: Corpus, lineage: object) -> Path:
    """Named for all that shapes the network, so that a changed run never resumes an old one."""
    digest = hashlib.sha256(repr(lineage).encode())
    for part in (np.fromiter(chain(*corpus.windows), np.int32), corpus.targets, corpus.passes):
        digest.update(part.tobytes())
    return work / f"{network}.{digest.hexdigest()[:12]}.safetensors"


def _distilled(corpus: Corpus, scores: NDArray[np.float32]) -> Corpus:
    """Half the label and half the hybrid's score, or whichever is known."""
    both = (corpus.targets + scores) / 2
    targets = np.where(np.isnan(both), np.fmax(corpus.targets, scores), both)
    return replace(corpus, targets=targets, passes=np.ones(len(targets)))


def _without_one_sided_labels(held_out: Sequence[Examples]) -> list[Examples]:
    """A file that marks only a label's positives would make every threshold look precise."""
    parts = []
    for examples in held_out:
        whole = [part.targets for part in held_out if part.source.file == examples.source.file]
        has_negatives = (np.concatenate(whole) < 0.5).any(axis=0)
        known = np.where(has_negatives, examples.targets, np.float32("nan"))
        parts.append(replace(examples, targets=known))
    return parts


def _plain_card(
    recipe: Recipe, training: Sequence[Examples], thresholds: dict[str, Thresholds]
) -> str:
    return "\n".join(
        [
            f"# {recipe.name}\n",
            f"Trained from `{Path(recipe.start_from or recipe.hybrid.encoder).name}` on:\n",
            *(f"- `{Path(e.source.file).name}`: {len(e.texts):,} rows" for e in training),
            "\n| label | review from | flag from |\n| --- | --- | --- |",
            *(f"| {label} | {t.review} | {t.flag} |" for label, t in thresholds.items()),
            "\nA flag is advice to a person. Measure this model with `tidegate compare` on "
            "comments that it was not trained on before serving it.\n",
        ]
    )
