"""Spreads Python's work on many texts over the cores, so that a GPU does not wait for one."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from typing import Any

_CHUNK = 10_000
_MOST_PROCESSES = 16
_work: Callable[[int], Any]


def in_chunks[Item, Result](
    work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item], size: int = _CHUNK
) -> list[Result]:
    """The results of `work` on one stretch of `items` after another. It must not use torch."""
    starts = range(0, len(items), size)

    def one(start: int) -> list[Result]:
        return list(work(items[start : start + size]))

    if len(starts) < 4 or sys.platform != "linux":  # Elsewhere a fork is not safe.
        return list(chain.from_iterable(map(one, starts)))
    count = min(len(starts), len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _adopt, (one,)) as pool:
        return list(chain.from_iterable(pool.map(_do, starts)))


def _adopt(work: Callable[[int], Any]) -> None:
    """A forked process inherits `work` and its texts, so only the results are copied."""
    global _work
    _work = work
    gc.freeze()  # Its parent's garbage may hold a GPU's memory, which only the parent can free.
    os.environ["TOKENIZERS_PARALLELISM"] = "false"


def _do(start: int) -> Any:
    return _work(start)
