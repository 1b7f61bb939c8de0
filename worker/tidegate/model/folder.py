"""Finds a model on disk and checks that it is whole."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tokenizers import Tokenizer

from tidegate.errors import TidegateError
from tidegate.model.manifest import MODEL_FORMAT, Manifest
from tidegate.policy import Policy
from tidegate.text.clean import CLEANING_VERSION
from tidegate.text.reader import Reader
from tidegate.toml_file import load_toml

WEIGHTS = "model.pt"
TOKENIZER = "tokenizer.json"
LEXICON = "lexicon.txt"
MANIFEST = "manifest.json"

_PACKAGE = Path(__file__).parents[1]
# In a wheel, and in a checkout.
_REPOSITORIES = [_PACKAGE / "model_repository", _PACKAGE.parents[1] / "model_repository"]


@dataclass(frozen=True)
class ModelFolder:
    """One version of a model."""

    path: Path
    manifest: Manifest

    @classmethod
    def find(cls, model: str | Path) -> ModelFolder:
        """By name (`multi`, `en/1`) or folder; the newest version unless one is named."""
        if path := cls.locate(model):
            return cls(path, _read_manifest(path / MANIFEST))
        raise TidegateError(
            f"no model {model}: give `multi`, `en` or a folder that `tidegate train` wrote"
        )

    @staticmethod
    def locate(model: str | Path) -> Path | None:
        folders = (root / model for root in (Path(), *_REPOSITORIES))
        paths = (path for folder in folders for path in (folder, *reversed(versions(folder))))
        return next((path for path in paths if (path / MANIFEST).is_file()), None)

    @cached_property
    def id(self) -> str:
        return f"{self.manifest.name}/{self.manifest.version}"

    def file(self, name: str) -> Path:
        """The path of one of the model's files, once its checksum matches."""
        path = self.path / name
        if not path.is_file() or checksum(path) != self.manifest.checksums.get(name):
            raise TidegateError(f"{path} is missing or is not the file that the manifest describes")
        return path

    def policy(self, chosen: Policy | str | Path | None = None) -> Policy:
        """A policy or policy file, completed from this model's default thresholds."""
        if not isinstance(chosen, Policy):
            chosen = load_toml(Path(chosen), Policy) if chosen else Policy()
        return chosen.over(self.manifest.thresholds, self.manifest.screen_ceiling)

    def words(self) -> list[str]:
        return self.file(LEXICON).read_text("utf-8").split()

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self.file(TOKENIZER)))

    def reader(self) -> Reader:
        manifest = self.manifest
        return Reader(
            self.tokenizer(),
            self.words(),
            manifest.languages,
            manifest.window,
            manifest.overlap,
        )


def versions(folder: Path) -> list[Path]:
    """A model folder's version folders, oldest first."""
    found = [path for path in folder.glob("[0-9]*") if path.name.isdecimal()]
    return sorted(found, key=lambda path: int(path.name))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_manifest(path: Path) -> Manifest:
    try:
        stated = json.loads(path.read_bytes())
        if stated["format"] > MODEL_FORMAT or stated["cleaning"] > CLEANING_VERSION:
            raise TidegateError(f"{path.parent} was written by a newer Tidegate; upgrade to use it")
        return Manifest.model_validate(stated)
    except ValueError, KeyError, TypeError:
        raise TidegateError(f"{path} is damaged or is not a Tidegate manifest") from None
