"""The last steps of a run, which fit no network: calibration, thresholds and the card."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from tidegate.errors import TidegateError
from tidegate.model.engines.local import load_network
from tidegate.model.folder import WEIGHTS, ModelFolder
from tidegate_training.data.dataset import Dataset, Folders
from tidegate_training.data.sources import Examples
from tidegate_training.data.splits import Parts, join
from tidegate_training.export.calibrate import calibrate
from tidegate_training.export.card import plain_card
from tidegate_training.export.folder import Exported, Vocabulary, add_version, serving
from tidegate_training.export.thresholds import from_validation, unmeasured
from tidegate_training.recipe import Recipe


def validation_rows(parts: Parts, recipe: Recipe) -> list[Examples]:
    """A file that marks only a label's positives would make every threshold look precise."""
    held_out = [part.sample(recipe.validation_rows) for part in parts.validation]
    kept = []
    for examples in held_out:
        whole = [part.targets for part in held_out if part.source.file == examples.source.file]
        has_negatives = (np.concatenate(whole) < 0.5).any(axis=0)
        known = np.where(has_negatives, examples.targets, np.float32("nan"))
        kept.append(replace(examples, targets=known))
    return kept


def stated_card(recipe: Recipe, folders: Folders) -> str:
    return (folders.recipe / recipe.card).read_text("utf-8") if recipe.card else ""


def finish(exported: Exported, parts: Parts, recipe: Recipe, work: Path) -> Exported:
    """Without validation rows, the module and the thresholds stay as they are."""
    texts, targets = join(validation_rows(parts, recipe))
    readings = exported.vocabulary.reader(recipe, served=True).read(texts)
    if any(reading.windows for reading in readings):
        loss = calibrate(exported.module, readings, targets, recipe)
        exported = replace(exported, record=exported.record | {"validation_loss": loss})
        with serving(work, recipe, exported) as moderator:
            thresholds = from_validation(moderator, texts, targets, recipe)
        exported = replace(exported, thresholds=thresholds)
    card = exported.card or plain_card(recipe, parts.train, exported.thresholds)
    return replace(exported, card=card)


def recalibrate(model: ModelFolder, recipe: Recipe, folders: Folders) -> Path:
    """Add a version that has a served model's networks, and ends as this recipe's run would."""
    manifest = model.manifest
    if manifest.labels != recipe.labels or bool(manifest.screen_ceiling) != bool(recipe.screen):
        raise TidegateError(f"{model.id} and the recipe differ in their labels or their screen")
    card, parts = stated_card(recipe, folders), Dataset(recipe, folders).rounds(recipe)[-1]
    if not join(parts.validation)[0]:
        raise TidegateError("no row is held out for validation; add rows")
    module = load_network(model.file(WEIGHTS))
    for name, line in module.named_buffers():
        if name.endswith("line"):
            line.copy_(torch.eye(3)[:, :1])
    vocabulary = Vocabulary(model.tokenizer(), model.words())
    exported = Exported(module, vocabulary, unmeasured(recipe, {}), manifest.training, card)
    folders.work.mkdir(parents=True, exist_ok=True)
    return add_version(folders.out, recipe, finish(exported, parts, recipe, folders.work))
