"""The training loop. A killed run goes on from its last checkpoint."""

import time
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from safetensors.torch import load_file, save_file
from torch import Tensor

from tidegate.text.windows import pad
from tidegate_training.data.corpus import Corpus, plan_batches
from tidegate_training.models.classifier import Classifier
from tidegate_training.recipe import Fitting

_SECONDS_BETWEEN_CHECKPOINTS = 120


def masked_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Binary cross-entropy, summed over the labels that are known."""
    return torch.nn.functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), weight=~targets.isnan(), reduction="sum"
    )


def fit(
    network: Classifier, corpus: Corpus, spec: Fitting, seed: int, checkpoint: Path
) -> NDArray[np.float32]:
    """Fit the network, and return its latest score for each window (NaN for one never drawn).

    Those scores cost nothing more, and are what the screen is distilled from.
    """
    plan = plan_batches(corpus, spec.epochs, spec.batch_tokens, seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device).train()
    rates = [spec.encoder_learning_rate, spec.learning_rate]
    optimizer = torch.optim.AdamW(
        [{"params": part.parameters()} for part in (network.encoder, network.head)],
        weight_decay=spec.weight_decay,
        fused=True,
    )
    done, scores = 0, torch.full(corpus.targets.shape, torch.nan)
    if checkpoint.exists():
        done, scores = _restore(checkpoint, network, optimizer)
    # Batches hold equal tokens, not equal rows; one divisor gives every row the same weight.
    mean_rows = sum(map(len, plan)) / len(plan)
    saved_at = time.monotonic()
    steps = range(done, len(plan))
    for step in track(
        steps, f"Fitting the {checkpoint.name.partition('.')[0]}", console=Console(stderr=True)
    ):
        torch.manual_seed(seed + step)
        rising = (step + 1) / max(1, spec.warm_up * len(plan))
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * min(rising, 1, 1.3 * (1 - step / len(plan)))
        rows = plan[step]
        batch = pad(corpus.windows, rows, max(len(corpus.windows[row]) for row in rows))
        logits = network(
            torch.from_numpy(batch.input_ids).to(device, torch.long),
            torch.from_numpy(batch.attention_mask).to(device),
        )
        loss = masked_loss(logits, torch.from_numpy(corpus.targets[rows]).to(device)) / mean_rows
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), spec.clip)
        optimizer.step()
        scores[rows] = logits.detach().sigmoid().cpu()
        if step + 1 == len(plan) or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            _save(checkpoint, network, optimizer, step + 1, scores)
            saved_at = time.monotonic()
    network.cpu().eval()
    return scores.numpy()


def _save(
    path: Path, network: Classifier, optimizer: torch.optim.Optimizer, done: int, scores: Tensor
) -> None:
    tensors = {"done": torch.tensor(done), "scores": scores}
    tensors |= {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    partial = path.with_suffix(".partial")
    save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, partial)
    partial.replace(path)


def _restore(
    path: Path, network: Classifier, optimizer: torch.optim.Optimizer
) -> tuple[int, Tensor]:
    tensors = load_file(path)
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        if key.startswith("optimizer/"):
            _, index, name = key.split("/")
            state.setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return int(tensors["done"]), tensors["scores"]
