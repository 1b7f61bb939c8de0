"""Compiles trained networks to one TorchScript module that has no device baked in."""

import copy
import io
import warnings
import zipfile
from typing import Any

import torch
from torch import nn

from tidegate.errors import TidegateError
from tidegate_training.export.cascade import Cascade, HybridAlone
from tidegate_training.export.compact import compact
from tidegate_training.models.classifier import Classifier
from tidegate_training.models.early_exit import EarlyExit
from tidegate_training.models.encoders import Encoder
from tidegate_training.models.tasks import Task


def compile_networks(hybrid: Classifier, screen: Classifier | None, task: Task) -> Any:
    """The module as it is after saving and loading, so that calibration sees what is served."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Copied together, so that n-grams which both use are stored once.
        networks = copy.deepcopy([network for network in (hybrid, screen) if network])
        for network in networks:
            network.eval().requires_grad_(False)
            if isinstance(network, EarlyExit):
                for part in (network.encoder, network.head, network.exit_head):
                    compact(part, network.encoder.words())
            else:
                network.encoder = trace_encoder(network.encoder)
            if network.ngrams and isinstance(network.ngrams.table, nn.Embedding):
                compact(network.ngrams, network.ngrams.table)
        whole = Cascade(task, *networks) if screen else HybridAlone(task, *networks)
        return torch.jit.load(io.BytesIO(serialize(torch.jit.script(whole.eval()))))


def trace_encoder(encoder: Encoder) -> Any:
    """Transformers cannot be scripted. Heads are, since a traced RNN starts on the CPU."""
    encoder = copy.deepcopy(encoder).eval().requires_grad_(False)
    traced_on, checked_on = _example([9, 5]), _example([3, 14, 11])
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            compact(encoder, encoder.words())
            traced = torch.jit.trace(encoder, traced_on, check_trace=False)
            _follow_the_inputs_device(traced)
            with torch.jit.optimized_execution(False):
                torch.testing.assert_close(
                    traced(*checked_on), encoder(*checked_on), atol=1e-3, rtol=1e-3
                )
        except (RuntimeError, AssertionError, TypeError, ValueError, AttributeError) as error:
            reason = str(error).strip().splitlines()[0]
            raise TidegateError(f"this encoder cannot be exported: {reason}") from error
    return traced


def _example(lengths: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
    places = torch.arange(max(lengths))
    mask = (places < torch.tensor(lengths)[:, None]).int()
    return (2 + places % 2) * mask, mask


def _follow_the_inputs_device(traced: Any) -> None:
    """A trace names the CPU wherever it made a tensor, and `map_location` leaves those names."""
    for module in traced.modules():
        for method in module._c._method_names():
            graph = module._c._get_method(method).graph
            tensors = [value for value in graph.inputs() if value.type().kind() == "TensorType"]
            for node in graph.findAllNodes("prim::Constant"):
                if node.output().type().kind() == "DeviceObjType":
                    device = graph.create("prim::device", tensors[:1]).insertBefore(node).output()
                    node.output().replaceAllUsesWith(device.setType(node.output().type()))
                    node.destroy()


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
