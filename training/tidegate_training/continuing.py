"""How a served model goes on learning from a few new rows, without forgetting what it knew."""

from pathlib import Path
from typing import Any

from tidegate.model.manifest import Manifest
from tidegate.text.reader import MAX_CHARACTERS

_WRITTEN = Path(__file__).with_name("written")
# The new rows are repeated until an epoch has about this many.
_NEW_ROWS_IN_AN_EPOCH, _MOST_PASSES = 800, 8
_REHEARSED_SHARE = 0.3


def continuing(manifest: Manifest, model: str, rows: int) -> dict[str, Any]:
    """A recipe's keys, and under `source` those of the new rows' source.

    The old training data is not at hand, so the model rehearses its own scores for the written
    comments that ship with this package, and for every window and label that nobody judged.
    """
    recipe = manifest.model_dump(include={"labels", "languages", "window", "overlap"})
    recipe |= {key: manifest.training[key] for key in ("task", "harmless")}
    recipe["severity"] = {label: limits.severity for label, limits in manifest.thresholds.items()}
    recipe["start_from"] = model
    recipe["ensemble"] = {"members": [{"name": model}], "share": 0, "characters": MAX_CHARACTERS}
    fit = {"epochs": 3, "batch_tokens": 512, "learning_rate": 2e-3, "encoder_learning_rate": 8e-5}
    # A shrunk model learns a word with ease and forgets as easily. Others may need every step.
    is_shrunk = "slim" in manifest.training["shapes"]["encoder"]
    recipe["hybrid"] = {"fit": fit, "keep": 0.25 * is_shrunk}
    if manifest.screen_ceiling:
        recipe["screen"] = {"fit": fit | {"encoder_learning_rate": 1e-2}}
    # Review decisions are mostly unsure comments, and thresholds set on those would never flag.
    # With nothing held out, the model keeps the thresholds that it had.
    passes = min(_MOST_PASSES, max(1, _NEW_ROWS_IN_AN_EPOCH / max(1, rows)))
    recipe["source"] = {"validation_share": 0, "passes": passes}
    recipe["data"] = [{"file": str(_WRITTEN), "validation_share": 0, "passes": _REHEARSED_SHARE}]
    return recipe
