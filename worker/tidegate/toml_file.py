"""Loads the TOML files that users write, and words what is wrong with them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tidegate.errors import TidegateError

Name = Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=200)]


class Strict(BaseModel):
    """A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise TidegateError(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise TidegateError(f"{path} is not UTF-8 TOML: {error}") from None


def load_toml[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    return validate(read_toml(path), model, path)


def validate[Model: BaseModel](stated: dict[str, Any], model: type[Model], path: Path) -> Model:
    try:
        return model.model_validate(stated)
    except ValidationError as error:
        raise TidegateError(f"{path}: {describe(error)}") from None


def describe(error: ValidationError) -> str:
    """One line that names the keys at fault. It leaves out their values, which may be secret."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".lstrip(
            ": "
        )
        for fault in error.errors()[:3]
    )
