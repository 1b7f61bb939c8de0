"""The recipe for one labelled file, for those who would rather not write one."""

import math
import re
from pathlib import Path
from typing import Any

from tidegate.backfill.archive import Archive
from tidegate.backfill.readers.rows import column_key
from tidegate.errors import TidegateError
from tidegate.mapping import RecordMapping
from tidegate.model_folder import ModelFolder
from tidegate.records import Record
from tidegate_training.data.sources import parse_label
from tidegate_training.recipe import Recipe


def recipe_for_file(
    path: Path, labels: list[str], text: str | None, encoder: str | None, start_from: str | None
) -> Recipe:
    if encoder and start_from:
        raise TidegateError("give --encoder or --from, not both")
    records = [entry.record for entry in Archive([path], RecordMapping(text=text)).entries()]
    columns = list(dict.fromkeys(name for record in records for name in record))
    recipe: dict[str, Any] = {"name": re.sub(r"\W", "-", path.name.partition(".")[0]) or "model"}
    if start_from:
        manifest = ModelFolder.find(start_from).manifest
        present = set(map(column_key, columns))
        labels = labels or [label for label in manifest.labels if column_key(label) in present]
        if strangers := set(labels) - set(manifest.labels):
            raise TidegateError(f"{start_from} has no label {', '.join(sorted(strangers))}")
        recipe |= manifest.model_dump(include={"labels", "languages", "window", "overlap"})
        # Small steps, so that a few hundred decisions do not undo what the model knows.
        gently = {"epochs": 3, "learning_rate": 1e-4, "encoder_learning_rate": 2e-5}
        recipe |= {"start_from": start_from, "hybrid": {"fit": gently}}
        recipe["severity"] = {label: t.severity for label, t in manifest.thresholds.items()}
        if manifest.screen_ceiling:
            recipe["screen"] = {"fit": gently | {"encoder_learning_rate": 1e-3}}
    else:
        labels = labels or [column for column in columns if _is_label(column, records)]
        recipe["labels"] = labels
        recipe["hybrid"] = {"fit": {"epochs": 4}} | ({"encoder": encoder} if encoder else {})
    if not labels:
        raise TidegateError(
            f"{path} has no label column (found: {', '.join(columns)}); use --label"
        )
    source = {"file": path.name, "text": text, "labels": {label: label for label in labels}}
    # Review decisions are mostly unsure comments, and thresholds set on those would never flag.
    # With nothing held out, a continued model keeps the thresholds that it had.
    held_out = {"validation_share": 0 if start_from else 0.15}
    return Recipe.model_validate(recipe | {"data": [source | held_out]})


def _is_label(column: str, records: list[Record]) -> bool:
    try:
        values = [parse_label(record.get(column), column) for record in records]
    except TidegateError:
        return False
    return column_key(column) != "id" and not all(map(math.isnan, values))
