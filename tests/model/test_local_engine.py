from contextlib import closing
from dataclasses import replace
from threading import Semaphore

import numpy as np
import pytest

from tidegate.model.engines.local import LocalEngine
from tidegate.text.windows import pad

BATCH = pad([[2, 3]], np.array([0]), 8)


class Gated(LocalEngine):
    """Scores one batch for each release of its gate."""

    def __init__(self, weights):
        super().__init__(weights, "cpu")
        self.gate = Semaphore(0)

    def _score(self, batch):
        assert batch.is_awaited or self.gate.acquire(timeout=60)
        return super()._score(batch)


@pytest.fixture
def engine(tiny_moderator):
    with closing(Gated(tiny_moderator.model.path / "model.pt")) as opened:
        yield opened
    opened.gate.release(100)


def test_an_awaited_batch_passes_those_that_wait(engine):
    earlier = [engine.submit(BATCH) for _ in range(30)]
    awaited = engine.submit(replace(BATCH, is_awaited=True))
    engine.gate.release()
    assert len(awaited.result(timeout=30).scores) == 1
    assert sum(future.done() for future in earlier) <= 1


def test_closing_cancels_what_has_not_started(engine):
    futures = [engine.submit(BATCH) for _ in range(30)]
    engine.close()
    assert futures[-1].cancelled()
