"""Another model's opinion of texts, remembered on disk because it costs as much as training."""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from tidegate.errors import TidegateError
from tidegate.model.engines.local import load_fastest
from tidegate.model.folder import WEIGHTS, ModelFolder
from tidegate.text.windows import pad
from tidegate_training.models.classifier import run
from tidegate_training.parallel import in_chunks

_TEXTS_PER_SAVE = {"cpu": 16_384, "cuda": 2**20}


class Teacher:
    """A multilabel Hugging Face classifier at its fastest.

    That is sorted by length, and in int8 on a CPU or in half precision on a GPU, unless `exact`.
    """

    def __init__(
        self, name: str, max_tokens: int, device: str = "cpu", exact: bool = False
    ) -> None:
        self._max_tokens = max_tokens
        self._device = device
        self._batch = 32 if device == "cpu" else 512
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        network = AutoModelForSequenceClassification.from_pretrained(name).eval()
        self._labels: int = network.config.num_labels
        if exact:
            self._network = network.to(device)
        elif device == "cpu":
            with warnings.catch_warnings(action="ignore"):
                self._network = torch.ao.quantization.quantize_dynamic(network, {torch.nn.Linear})
        else:
            self._network = network.to(device, torch.float16)

    @torch.inference_mode()
    def score(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of probabilities for each text, in the order of `teacher_labels`."""
        rows = self._tokenizer(list(texts), truncation=True, max_length=self._max_tokens).input_ids
        order = np.argsort([len(row) for row in rows])
        scores = np.empty((len(rows), self._labels), np.float32)
        for start in range(0, len(order), self._batch):
            chosen = order[start : start + self._batch]
            batch = pad(rows, chosen, len(rows[chosen[-1]]))
            ids, mask = (
                torch.from_numpy(array).long().to(self._device)
                for array in (batch.input_ids, batch.attention_mask)
            )
            scores[chosen] = self._network(ids, mask).logits.float().sigmoid().cpu().numpy()
        return scores


def teacher_labels(name: str) -> list[str]:
    if _is_ours(name):
        return ModelFolder.find(name).manifest.labels
    try:
        return list(AutoConfig.from_pretrained(name).id2label.values())
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise TidegateError(f"cannot load the teacher {name}: {reason}") from None


def _is_ours(name: str) -> bool:
    return ModelFolder.locate(name) is not None


def ask_teacher(
    name: str, texts: Sequence[str], max_tokens: int, cache: Path
) -> dict[str, NDArray[np.float32]]:
    """The teacher's scores by label. Texts already in `cache` are not scored again.

    A Tidegate model gives NaN for a text that it cannot vouch for.
    """
    weights = ModelFolder.find(name).manifest.checksums[WEIGHTS] if _is_ours(name) else name
    keys = [_key(f"{weights} {max_tokens} {text}") for text in texts]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    cache.parent.mkdir(parents=True, exist_ok=True)
    known: dict[str, NDArray[np.float32]] = {}
    if cache.exists():
        with np.load(cache) as saved:
            known = dict(zip(saved["keys"].tolist(), saved["scores"], strict=True))
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
    if missing:
        score, step = _scorer(name, max_tokens, device), _TEXTS_PER_SAVE[device]
        order = sorted(missing, key=lambda key: len(missing[key]))
        for start in range(0, len(order), step):
            part = order[start : start + step]
            known.update(zip(part, score([missing[key] for key in part]), strict=True))
            partial = cache.with_suffix(".partial.npz")
            np.savez(partial, keys=list(known), scores=np.array(list(known.values())))
            partial.replace(cache)
    scores = np.array([known[key] for key in keys])
    return {label: scores[:, column] for column, label in enumerate(teacher_labels(name))}


def _key(question: str) -> str:
    return hashlib.sha1(question.encode(errors="surrogatepass")).hexdigest()


def _scorer(name: str, max_tokens: int, device: str) -> Callable[[list[str]], NDArray[np.float32]]:
    if not _is_ours(name):
        return Teacher(name, max_tokens, device).score
    folder = ModelFolder.find(name)
    reader, network = folder.reader(), load_fastest(folder.file(WEIGHTS), device)

    def windows_of(texts: Sequence[str]) -> list[list[list[int]]]:
        return [[] if reading.reasons else reading.windows for reading in reader.read(texts)]

    def score(texts: list[str]) -> NDArray[np.float32]:
        found = in_chunks(windows_of, texts)
        worst = np.full((len(texts), len(folder.manifest.labels)), np.nan, np.float32)
        if windows := list(chain.from_iterable(found)):
            owners = np.repeat(np.arange(len(texts)), list(map(len, found)))
            np.fmax.at(worst, owners, run(network, windows).numpy())
        return worst

    return score
