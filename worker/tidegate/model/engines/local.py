"""TorchScript in this process, on the CPU or a GPU."""

import itertools
import os
import threading
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, PriorityQueue
from typing import Any, BinaryIO

import torch

from tidegate.errors import ScoringError, TidegateError
from tidegate.model.engines import Scored
from tidegate.text.windows import Batch

# Python prepares batches on one core, which cannot keep more threads than this busy.
_MOST_THREADS = 8
# A plain linear layer lays its weights out anew at each call, which takes a quarter of its time.
# The model file cannot name the operator that does not, since some builds of torch lack it.
_LINEAR = """graph(%states, %weight, %bias):
    %product = aten::linear(%states, %weight, %bias)
    return (%product)"""
_PACKED = """graph(%states, %weight, %bias):
    %none : str = prim::Constant[value="none"]()
    %scalars : Scalar?[] = prim::ListConstruct()
    %product = mkldnn::_linear_pointwise(%states, %weight, %bias, %none, %scalars, %none)
    return (%product)"""
_USUAL_TOKENS = 256


def load_network(weights: Path | BinaryIO, device: str = "cpu") -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # torch.jit is deprecated; Triton needs it.
            return torch.jit.load(weights, map_location=device).eval()
    except (RuntimeError, AssertionError) as error:
        reason = str(error).strip().splitlines()[0]
        raise TidegateError(f"cannot load {weights} on {device}: {reason}") from None


def multiply_in(network: Any, precision: torch.dtype) -> None:
    """The encoder's linear layers compute in the type of their weights, and all else in float32."""
    for layer in _linear_layers(network):
        layer.weight, layer.bias = layer.weight.to(precision), layer.bias.to(precision)


def load_fastest(weights: Path | BinaryIO, device: str = "auto") -> Any:
    """In bfloat16 on a CPU that has it. Others emulate it, several times slower than float32.

    Never save the result: its graph may name an operator that only this machine has.
    """
    device = _chosen(device)
    network = load_network(weights, device)
    if device == "cpu" and torch.cpu._is_avx512_bf16_supported():
        multiply_in(network, torch.bfloat16)
        for layer in _linear_layers(network):
            layer.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _USUAL_TOKENS)
            torch._C._jit_pass_custom_pattern_based_rewrite_graph(_LINEAR, _PACKED, layer.graph)
    return network


def _chosen(device: str) -> str:
    return ("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device


def _linear_layers(network: Any) -> list[Any]:
    return [layer for layer in network.modules() if layer.original_name == "CompactLinear"]


class LocalEngine:
    def __init__(self, weights: Path, device: str = "auto") -> None:
        device = _chosen(device)
        # oneDNN keeps a prepared LSTM for each of the last 1,024 batch shapes: about a gigabyte,
        # for no gain in speed.
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(cache, "16")
        self._device = device
        self._network = load_fastest(weights, device)
        self._pool = _single_core_threads() if device == "cpu" else ThreadPoolExecutor(1)
        self._waiting = PriorityQueue[tuple[bool, int, Batch, Future[Scored]]]()
        self._numbers = itertools.count()

    def submit(self, batch: Batch) -> Future[Scored]:
        future = Future[Scored]()
        self._waiting.put((not batch.is_awaited, next(self._numbers), batch, future))
        self._pool.submit(self._score_next)
        return future

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        with suppress(Empty):
            while True:
                self._waiting.get_nowait()[-1].cancel()

    def _score_next(self) -> None:
        """An awaited batch goes first. Behind all the others, it would let the queue run dry."""
        *_, batch, future = self._waiting.get_nowait()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self._score(batch))
            except Exception as error:
                future.set_exception(error)

    def _score(self, batch: Batch) -> Scored:
        try:
            # The optimizer recompiles for each new shape, and gains nothing here.
            with torch.inference_mode(), torch.jit.optimized_execution(False):
                scores, tiers = self._network(
                    torch.from_numpy(batch.input_ids).to(self._device),
                    torch.from_numpy(batch.attention_mask).to(self._device),
                )
                return Scored(scores.cpu().numpy(), tiers.cpu().numpy().ravel())
        except (RuntimeError, IndexError) as error:
            reason = str(error).strip().splitlines()[-1]
            raise ScoringError(f"the model raised: {reason}") from None


def _single_core_threads() -> ThreadPoolExecutor:
    """A batch for each core. Cores that share one batch stall whenever Python takes one of them."""
    original = torch.get_num_threads()
    count = min(original, _MOST_THREADS)
    everyone = threading.Barrier(count)

    def use_one_core(_: int) -> None:
        torch.get_num_threads()  # A thread takes the process's default on its first call.
        torch.set_num_threads(1)
        everyone.wait()

    pool = ThreadPoolExecutor(count, "tidegate-engine")
    list(pool.map(use_one_core, range(count)))
    torch.set_num_threads(original)
    return pool
