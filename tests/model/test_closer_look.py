"""With an engine that scores one word a little, and that word beside another a lot."""

from concurrent.futures import Future

import numpy as np
import pytest

from tidegate.model.engines import Scored
from tidegate.model.folder import ModelFolder
from tidegate.model.scorer import Scorer

MODEL = ModelFolder.find("multi")
READER = MODEL.reader()
CALM = "".join(f"The bus to town leaves at {hour} from the market square. " for hour in range(20))
SPREAD = (
    "Everybody in this part of town knows about your house. It would be such a pity about a fire. "
)
HOUSE, FIRE = (reading.windows[0][1] for reading in READER.read(["house", "fire"]))


class Engine:
    def __init__(self, alone):
        self.alone, self.calls = alone, []

    def submit(self, batch):
        house, fire = ((batch.input_ids == token).any(1) for token in (HOUSE, FIRE))
        scores = np.zeros((len(house), len(MODEL.manifest.labels)))
        scores[:, 0] = fire * np.where(house, 0.9, self.alone)
        self.calls.append(batch)
        future = Future()
        future.set_result(Scored(scores, fire.astype(int)))
        return future


def assess(texts, engine):
    return Scorer(MODEL.manifest, READER, engine).submit(READER.read(texts))()


def test_a_suspicious_sentence_is_read_with_its_neighbours():
    text = CALM + SPREAD + CALM
    before, found, after = assess([CALM, text, "A fire"], Engine(0.2))
    assert [one.scores["toxic"] for one in (before, found, after)] == [0, 0.9, 0.2]
    assert SPREAD in text[slice(*found.span)] and found.reasons == []


def test_calm_text_is_read_once():
    engine = Engine(0.01)
    assess([CALM + SPREAD], engine)
    [reading] = READER.read([CALM + SPREAD])
    assert sum(len(batch.rows) for batch in engine.calls) == len(reading.windows)


def test_a_slight_change_in_one_score_makes_no_jump():
    found = [assess([CALM + SPREAD], Engine(alone))[0] for alone in np.arange(0, 0.2, 0.001)]
    scores = [one.scores["toxic"] for one in found]
    assert scores[-1] == pytest.approx(0.9) and np.abs(np.diff(scores)).max() < 0.02
