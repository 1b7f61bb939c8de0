"""A fit's state on disk, replaced whole so that a kill never leaves half of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from tidegate.errors import TidegateError

_FORMAT = 1


@dataclass
class Progress:
    scores: Tensor
    """The latest score of each training window; NaN for one never drawn."""
    done: int = 0
    finished: bool = False
    seconds: float = 0
    losses: list[float] = field(default_factory=list)
    """The training loss of a row, at each step."""
    validation: list[tuple[int, float]] = field(default_factory=list)
    """The step and the validation loss of a row, at the end of each epoch."""
    best: dict[str, Tensor] = field(default_factory=dict)
    """With early stopping, the weights of the best epoch."""


def learning(network: nn.Module) -> dict[str, Tensor]:
    return {name: value for name, value in network.named_parameters() if value.requires_grad}


def write(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    tensors = {name: torch.as_tensor(value).cpu().contiguous() for name, value in tensors.items()}
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {"format": str(_FORMAT), "progress": json.dumps(facts)})
    partial.replace(path)


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with safe_open(path, "pt") as file:
        stated = file.metadata()
    if int(stated["format"]) > _FORMAT:
        raise TidegateError(f"{path} was written by a newer Tidegate; upgrade to use it")
    return load_file(path), json.loads(stated["progress"])


def save(path: Path, network: nn.Module, optimizer: Any, progress: Progress) -> None:
    tensors = {"scores": progress.scores}
    tensors |= {f"network/{name}": value for name, value in learning(network).items()}
    if not progress.finished:
        tensors |= {f"best/{name}": value for name, value in progress.best.items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    plain = {key: value for key, value in vars(progress).items() if key not in ("scores", "best")}
    write(path, tensors, plain)


def restore(path: Path, network: nn.Module, optimizer: Any) -> Progress:
    tensors, plain = read(path)
    network.load_state_dict(_under("network/", tensors), strict=False)
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in _under("optimizer/", tensors).items():
        index, name = key.split("/")
        state.setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return Progress(tensors["scores"], best=_under("best/", tensors), **plain)


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
