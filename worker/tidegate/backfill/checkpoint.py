"""What an unfinished output's checkpoint holds, and whether a run may go on from it."""

import hashlib
import json
import os
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from tidegate.errors import TidegateError
from tidegate.files.archive import Archive
from tidegate.model.folder import ModelFolder, checksum
from tidegate.moderator import Moderator
from tidegate.records import to_json

CHECKPOINT_FORMAT = 2


class Job(NamedTuple):
    digests: dict[str, str]
    """Of all that decides the output's rows, by the words that a refusal uses."""
    model_names: list[str]
    """What `--model` might take to find the same model again."""


class Checkpoint(BaseModel):
    """The defaults describe format 1, which lacks those keys."""

    format: int = CHECKPOINT_FORMAT
    job: dict[str, str]
    bytes: int
    complete: bool
    actions: dict[str, int]
    labels: dict[str, int]
    errors: list[str]
    model_names: list[str] = ["en/1"]
    later_columns: list[str] = []

    def save(self, path: Path) -> None:
        """Replace the file whole, on disk."""
        staged = path.with_name(path.name + ".new")
        with staged.open("wb") as file:
            file.write(to_json(self.model_dump()))
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)


def describe_job(archive: Archive, moderator: Moderator) -> Job:
    """Reads every input file once."""
    options, model = archive.options, moderator.model
    reading = [options.format, options.encoding, archive.shard.first, archive.shard.of]
    if options.comments_at:
        reading.append(options.comments_at)
    digests = {
        "input": _digest(list(map(checksum, archive.files)) if archive.is_rereadable else None),
        "model": _model_digest(model),
        "policy": _digest(moderator.policy.id),
        "choice of columns or shard": _digest(
            [archive.mapping.model_dump(exclude_defaults=True), reading]
        ),
    }
    return Job(digests, [model.id, str(model.path.resolve())])


def load_checkpoint(path: Path, job: Job, output: Path) -> Checkpoint | None:
    """None if there is none. Raises `TidegateError` if it belongs to another job."""
    if not path.exists():
        return None
    try:
        stated = json.loads(path.read_bytes())
        if stated["format"] > CHECKPOINT_FORMAT:
            raise TidegateError(f"{path} was written by a newer Tidegate")
        saved = Checkpoint.model_validate(stated)
        changed = [name for name, digest in job.digests.items() if saved.job[name] != digest]
    except ValueError, KeyError, TypeError:
        raise TidegateError(f"{path} is damaged; start again with --restart") from None
    if not changed:
        return saved
    advice = "go back to that"
    if "model" in changed and (name := _find_model(saved)):
        # A policy is completed from its model's thresholds, so it changes with the model.
        changed = [part for part in changed if part != "policy"]
        flag = f"--model {shlex.quote(name)}"
        advice = f"to go on, give {flag}" if changed == ["model"] else f"{advice}, with {flag}"
    raise TidegateError(
        f"the unfinished {output} was begun with another {' and '.join(changed)}; "
        f"{advice}, or start again with --restart"
    )


def _find_model(saved: Checkpoint) -> str | None:
    for name in saved.model_names:
        try:
            if _model_digest(ModelFolder.find(name)) == saved.job["model"]:
                return name
        except TidegateError:
            continue
    return None


def _model_digest(model: ModelFolder) -> str:
    return _digest([model.id, model.manifest.checksums])


def _digest(part: Any) -> str:
    return hashlib.sha256(to_json(part)).hexdigest()[:16]
