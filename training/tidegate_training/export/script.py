"""Compiles trained networks to one TorchScript module that has no device baked in."""

import copy
import io
import warnings
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tidegate.text.windows import bucket
from tidegate_training.export.cascade import Calibrated, Cascade, HybridAlone
from tidegate_training.export.compact import compact
from tidegate_training.models.classifier import Classifier


def compile_networks(hybrid: Classifier, screen: Classifier | None) -> Any:
    """The module as it is after saving and loading, so that calibration sees what is served."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        whole = (
            Cascade(_compile(screen), _compile(hybrid)) if screen else HybridAlone(_compile(hybrid))
        )
        return torch.jit.load(io.BytesIO(serialize(torch.jit.script(whole.eval()))))


def _compile(network: Classifier) -> Calibrated:
    network = copy.deepcopy(network).eval().requires_grad_(False)
    compact(network.encoder)
    # Transformers cannot be scripted. A traced RNN would fix its first state to the CPU.
    example = torch.ones(2, 8, dtype=torch.long)
    encoder = torch.jit.trace(network.encoder, (example, example.int()), check_trace=False)
    return Calibrated(encoder, network.head, network.head.out.out_features)


def serialize(module: Any) -> bytes:
    """`model.pt`, without the debug records that hold the exporting machine's paths."""
    saved, stripped = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.jit.save(module, saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(stripped, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), source.read(name))
    return stripped.getvalue()


@torch.no_grad()
def run(network: nn.Module, windows: Sequence[list[int]]) -> Tensor:
    """A network's logits, or a whole module's scores, for each window."""
    rows, outputs = [], []
    with torch.jit.optimized_execution(False):
        for batch in bucket(windows, 4096):
            output = network(*map(torch.from_numpy, (batch.input_ids, batch.attention_mask)))
            outputs.append(output[0] if isinstance(output, tuple) else output)
            rows.append(batch.rows)
    return torch.cat(outputs)[np.argsort(np.concatenate(rows))]
