"""Cuts token sequences into overlapping windows, and groups windows into padded batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tidegate.text.passages import Span

# Triton merges only requests of equal shape, so batches are padded to a few lengths.
_PADDED_LENGTHS = np.array([8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 192, 256, 384, 512])
MAX_BATCH_ROWS = 1024
# A call to the model costs about as much as this many tokens of padding.
_PADDING_TO_SAVE_A_CALL = 400
_MOST_IN_A_RUN = 3

Passage = tuple[Span, list[int]]
"""Some of a comment: its place, and its tokens."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Windows padded on the right. `rows` are their places in the list that was bucketed."""

    rows: NDArray[np.intp]
    input_ids: NDArray[np.int32]
    attention_mask: NDArray[np.int32]
    is_awaited: bool = False
    """Whether it ends work that is otherwise done. An engine may then score it first."""


def cut(tokens: list[int], size: int, overlap: int) -> list[list[int]]:
    """Windows of at most `size` that cover every run of `overlap + 1` tokens; at least one.

    The last window ends with the text, so that no stub is scored without its context.
    """
    if len(tokens) <= size:
        return [tokens]
    last = len(tokens) - size
    return [tokens[start : start + size] for start in (*range(0, last, size - overlap), last)]


def pack(
    passages: Sequence[Passage], size: int, overlap: int, *, apart: bool = False
) -> Iterator[Passage]:
    """A comment's windows, each distinct one once. One that fits is one window, unless `apart`.

    In a longer one each sentence stands alone, where calm neighbours cannot dilute it. Two short
    ones in a row are also read together.
    """
    if not passages:
        return
    if not apart and sum(len(tokens) for _, tokens in passages) <= size:
        yield _joined(passages)
        return
    groups, seen = set(), set()
    for place, passage in enumerate(passages):
        for group in ([passage], passages[place : place + 2]):
            # Repeated passages share one list of tokens, and are passed over without a look at it.
            key = tuple(id(tokens) for _, tokens in group)
            if key in groups or (len(group) > 1 and sum(len(t) for _, t in group) > size // 3):
                continue
            groups.add(key)
            span, tokens = _joined(group)
            for window in cut(tokens, size, overlap):
                if tuple(window) not in seen:
                    seen.add(tuple(window))
                    yield span, window


def runs_around(passages: Sequence[Passage], span: Span, size: int) -> Iterator[Passage]:
    """Each run of a few passages that takes in `span`, and fits a window."""
    place = next((at for at, ((start, _), _) in enumerate(passages) if start == span[0]), 0)
    for first in range(max(0, place + 1 - _MOST_IN_A_RUN), place + 1):
        for last in range(place, min(first + _MOST_IN_A_RUN, len(passages))):
            whole, tokens = _joined(passages[first : last + 1])
            if whole[1] >= span[1] and len(tokens) <= size:
                yield whole, tokens


def _joined(passages: Sequence[Passage]) -> Passage:
    if len(passages) == 1:
        return passages[0]
    span = min(start for (start, _), _ in passages), max(end for (_, end), _ in passages)
    return span, list(chain.from_iterable(tokens for _, tokens in passages))


def pad(windows: Sequence[list[int]], rows: NDArray[np.intp], length: int) -> Batch:
    """The chosen rows as one batch. Padding is token 0, which the mask hides."""
    chosen = [windows[row] for row in rows.tolist()]
    mask = np.arange(length) < np.fromiter(map(len, chosen), np.intp)[:, None]
    input_ids = np.zeros(mask.shape, np.int32)
    input_ids[mask] = np.fromiter(chain.from_iterable(chosen), np.int32)
    return Batch(rows, input_ids, mask.astype(np.int32))


def bucket(windows: Sequence[list[int]], token_budget: int) -> Iterator[Batch]:
    """Every window once, beside others of about its length, in batches of `token_budget` at most.

    The longest come first, so that cores which share the batches finish together.
    """
    lengths = np.fromiter(map(len, windows), np.intp)
    padded = _PADDED_LENGTHS[np.searchsorted(_PADDED_LENGTHS, lengths)]
    sizes, counts = np.unique(padded, return_counts=True)
    kept: list[int] = []
    for size, count in zip(sizes[::-1].tolist(), counts[::-1].tolist(), strict=True):
        if kept and count * (kept[-1] - size) <= _PADDING_TO_SAVE_A_CALL:
            padded[padded == size] = kept[-1]
        else:
            kept.append(size)
    for length in kept:
        rows = np.flatnonzero(padded == length)
        step = min(MAX_BATCH_ROWS, max(1, token_budget // length))
        for start in range(0, len(rows), step):
            yield pad(windows, rows[start : start + step], length)
