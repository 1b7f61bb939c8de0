"""Expands a recipe's grid into one recipe for each combination."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

from pydantic import ValidationError

from tidegate.errors import TidegateError
from tidegate.toml_file import describe
from tidegate_training.recipe import Recipe

_MOST_VARIANTS = 1000
# These hold for the whole table, or for the whole process.
_FIXED = {"name", "task", "labels", "harmless", "data", "precision", "grid", "baselines"}


@dataclass(frozen=True)
class Variant:
    settings: dict[str, str]
    """What this combination sets, by dotted key."""
    recipe: Recipe


def variants(recipe: Recipe) -> list[Variant]:
    axes = dict(_leaves(recipe.grid))
    count = 1
    for path, values in axes.items():
        if path[0] in _FIXED or not isinstance(values, list) or not values:
            fault = "cannot vary" if path[0] in _FIXED else "must be a list of values"
            raise TidegateError(f"grid: {'.'.join(path)} {fault}")
        count *= len(values)
    if count > _MOST_VARIANTS:
        raise TidegateError(f"the grid has {count:,} combinations; the most is {_MOST_VARIANTS:,}")
    found = []
    for values in product(*axes.values()):
        changes = reduce(_merged, map(_nested, axes, values, strict=True), dict[str, Any]())
        try:
            variant = Recipe.model_validate(_merged(recipe.model_dump(exclude_unset=True), changes))
        except ValidationError as error:
            raise TidegateError(f"grid: {describe(error)}") from None
        found.append(Variant({".".join(path): str(v) for path, v in _leaves(changes)}, variant))
    return found


def _leaves(table: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """A quoted "a.b" and TOML's own a.b are the same key."""
    for key, value in table.items():
        path = (*above, *key.split("."))
        yield from _leaves(value, path) if isinstance(value, dict) else [(path, value)]


def _nested(path: tuple[str, ...], value: Any) -> Any:
    return {path[0]: _nested(path[1:], value)} if path else value


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
