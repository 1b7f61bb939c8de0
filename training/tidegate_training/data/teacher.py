"""Another model's opinion of texts, remembered on disk because it costs as much as training."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from tidegate.errors import TidegateError
from tidegate.model.folder import WEIGHTS, ModelFolder
from tidegate.moderator import Moderator

_TEXTS_PER_SAVE = 16_384


class Teacher:
    """A multilabel Hugging Face classifier at its fastest.

    That is sorted by length, and in int8 on a CPU or in half precision on a GPU, unless `exact`.
    """

    def __init__(
        self, name: str, max_tokens: int, device: str = "cpu", exact: bool = False
    ) -> None:
        self._max_tokens = max_tokens
        self._device = device
        self._batch = 32 if device == "cpu" else 256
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
            batch = self._tokenizer.pad(
                {"input_ids": [rows[i] for i in chosen]}, return_tensors="pt"
            ).to(self._device)
            scores[chosen] = self._network(**batch).logits.float().sigmoid().cpu().numpy()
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
    known: dict[str, NDArray[np.float32]] = {}
    if cache.exists():
        with np.load(cache) as saved:
            known = dict(zip(saved["keys"].tolist(), saved["scores"], strict=True))
    by_key = dict(zip(keys, texts, strict=True))
    missing = sorted(by_key.keys() - known.keys(), key=lambda key: (len(by_key[key]), key))
    if missing:
        cache.parent.mkdir(parents=True, exist_ok=True)
        with _scoring(name, max_tokens) as score:
            for start in range(0, len(missing), _TEXTS_PER_SAVE):
                part = missing[start : start + _TEXTS_PER_SAVE]
                known.update(zip(part, score([by_key[key] for key in part]), strict=True))
                partial = cache.with_suffix(".partial.npz")
                np.savez(partial, keys=list(known), scores=np.stack(list(known.values())))
                partial.replace(cache)
    scores = np.stack([known[key] for key in keys])
    return {label: scores[:, column] for column, label in enumerate(teacher_labels(name))}


def _key(question: str) -> str:
    return hashlib.sha1(question.encode(errors="surrogatepass")).hexdigest()


@contextmanager
def _scoring(name: str, max_tokens: int) -> Iterator[Callable[[list[str]], NDArray[np.float32]]]:
    if not _is_ours(name):
        yield Teacher(name, max_tokens, "cuda" if torch.cuda.is_available() else "cpu").score
        return
    with Moderator(name) as moderator:
        unknown = [np.nan] * len(moderator.labels)
        yield lambda texts: np.array(
            [unknown if a.reasons else [*a.scores.values()] for a in moderator.assess(texts)],
            np.float32,
        )
