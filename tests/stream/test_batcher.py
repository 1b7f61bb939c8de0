"""The batcher over the tiny model, with an engine that can be held up or made to fail."""

import asyncio
import itertools
import threading
from concurrent.futures import Future

import numpy as np
import pytest

from tests import tiny
from tests.servers.waiting import wait_for
from tidegate import Comment, Moderator
from tidegate.batcher import MAX_COMMENT_WORK, Batcher, work_of
from tidegate.errors import OutageError, ScoringError
from tidegate.model.engines.local import LocalEngine

COSTLY = "the tea " * 1000


class Fragile(LocalEngine):
    """Raises on any request with the poison token, and whenever `is_broken` says so."""

    poison = -1

    def is_broken(self):
        return False

    def submit(self, batch):
        if not self.is_broken() and not np.any(batch.input_ids == self.poison):
            return super().submit(batch)
        future = Future()
        future.set_exception(ScoringError("the model raised"))
        return future


class Gated(Moderator):
    """Lists its batches, and scores each only once the test has allowed one more."""

    def close_gate(self):
        self.batches, self.gate = [], threading.Semaphore(0)

    def submit(self, comments):
        self.batches.append([comment.id for comment in comments])
        self.gate.acquire()
        return super().submit(comments)


@pytest.fixture
def fragile(tiny_moderator):
    engine = Fragile(tiny_moderator.model.path / "model.pt")
    with Moderator(tiny_moderator.model.path, engine=engine) as moderator:
        yield engine, moderator


@pytest.fixture
def busy(tiny_settings):
    """A batcher whose threads are all held up, so that requests queue."""
    with Gated(**tiny_settings) as moderator, Batcher(moderator) as batcher:
        moderator.close_gate()
        for count in (1, 2):
            batcher.submit([Comment("first", "tea")])
            wait_for(lambda count=count: len(moderator.batches) == count)
        yield moderator, batcher
        moderator.gate.release(1000)


def numbered(texts, prefix=""):
    return [Comment(f"{prefix}{number}", text) for number, text in enumerate(texts)]


def test_each_request_gets_its_own_verdicts_in_order(tiny_moderator):
    requests = [numbered(tiny.comments(n, seed=n), f"{n}-") for n in (1500, 0, 1, 300, 7)]
    with Batcher(tiny_moderator) as batcher:
        for comments, future in [(comments, batcher.submit(comments)) for comments in requests]:
            found = [(verdict.id, verdict.action) for verdict in future.result()]
            assert found == [(c.id, tiny.expected_action(c.text)) for c in comments]


def test_a_result_can_be_awaited(tiny_moderator):
    async def ask(batcher):
        return await asyncio.wrap_future(batcher.submit([Comment("a", tiny.SPAM)]))

    with Batcher(tiny_moderator) as batcher:
        assert asyncio.run(ask(batcher))[0].action == "flag"


def test_a_caller_can_choose_what_each_comment_gives(tiny_moderator):
    def actions(comments):
        return [verdict.action for verdict in tiny_moderator.moderate(comments)]

    with Batcher(tiny_moderator, score=actions) as batcher:
        assert batcher.submit(numbered(["tea", tiny.SPAM])).result() == ["allow", "flag"]


def test_requests_that_wait_together_share_a_batch(busy):
    moderator, batcher = busy
    futures = [batcher.submit([comment]) for comment in numbered(["tea"] * 20)]
    moderator.gate.release(3)
    assert [future.result()[0].id for future in futures] == moderator.batches[2]


@pytest.mark.parametrize("requests", [1, 40])
def test_a_cheap_comment_passes_costly_ones_which_go_one_to_a_batch(busy, requests):
    moderator, batcher = busy
    for _ in range(requests):
        batcher.submit(numbered([COSTLY] * (40 // requests)))
    batcher.submit([Comment("cheap", "tea")])
    moderator.gate.release()
    wait_for(lambda: len(moderator.batches) == 3)
    assert moderator.batches[2] == ["0", "cheap"]


def test_cheap_comments_cannot_starve_a_costly_one(busy):
    moderator, batcher = busy
    batcher.submit([Comment("costly", COSTLY)])
    for comment in numbered(["tea"] * 500):
        batcher.submit([comment])
    moderator.gate.release()
    wait_for(lambda: len(moderator.batches) == 3)
    assert "costly" in moderator.batches[2]


@pytest.mark.parametrize(("seconds", "grows"), [(1000, True), (1e-9, False)])
def test_batches_grow_only_while_they_are_quick(tiny_moderator, seconds, grows):
    sizes = []
    with Batcher(
        tiny_moderator, batch_seconds=seconds, on_batch=lambda size, _: sizes.append(size)
    ) as batcher:
        batcher.submit(numbered(["tea"] * 2000)).result()
    assert sum(sizes) == 2000 and (max(sizes) > 200) == grows


def test_a_cancelled_request_is_not_scored(busy):
    moderator, batcher = busy
    assert batcher.submit([Comment("cancelled", "tea")]).cancel()
    kept = batcher.submit([Comment("kept", "tea")])
    moderator.gate.release(3)
    assert kept.result()[0].id == "kept" and moderator.batches[2:] == [["kept"]]


def test_closing_cancels_what_waits(busy):
    _, batcher = busy
    waiting = batcher.submit([Comment("a", "tea")])
    batcher.close()
    assert waiting.cancelled()


def test_work_grows_with_length_and_symbols_up_to_a_bound():
    texts = ["", "tea " * 25, "🖕💩" * 50, "half \ud83d" * 100, "a" * 2**22]
    works = [work_of(Comment("", text)) for text in texts]
    assert works == sorted(set(works)) and (works[0], works[-1]) == (1, MAX_COMMENT_WORK)


def test_only_the_comment_that_breaks_the_model_is_blamed(fragile):
    engine, moderator = fragile
    engine.poison = moderator.model.tokenizer().token_to_id("bread")
    with Batcher(moderator) as batcher:
        outcomes = batcher.submit(numbered(["tea"] * 5 + ["bread"] + ["tea"] * 3)).result()
    assert outcomes.pop(5).cause == "model_error"
    assert [outcome.action for outcome in outcomes] == ["allow"] * 8


@pytest.mark.parametrize("trips_on", ["bread", ""])
def test_a_bug_is_blamed_on_a_comment_only_if_others_escape_it(tiny_settings, trips_on):
    class Buggy(Moderator):
        def submit(self, comments):
            if any(trips_on in comment.text for comment in comments):
                raise ValueError("a bug")
            return super().submit(comments)

    with Buggy(**tiny_settings) as moderator, Batcher(moderator) as batcher:
        scoring = batcher.submit(numbered(["tea", "bread"]))
        if trips_on:
            verdict, error = scoring.result()
            assert (verdict.action, error.cause) == ("allow", "model_error")
        else:
            assert isinstance(scoring.exception(), ValueError)


def test_no_comment_is_blamed_while_the_probes_fail(fragile):
    engine, moderator = fragile
    pauses = []
    engine.is_broken = lambda: len(pauses) < 4
    with Batcher(moderator, lambda error, _: pauses.append(type(error))) as batcher:
        [verdict] = batcher.submit([Comment("a", "tea")]).result()
    assert verdict.action == "allow" and pauses == [OutageError] * 4


@pytest.mark.parametrize("pattern", [(True, False), (True, False, False), (True, True, False)])
def test_no_comment_is_blamed_for_replicas_that_take_turns_to_fail(fragile, pattern):
    engine, moderator = fragile
    engine.is_broken = itertools.cycle(pattern).__next__
    with Batcher(moderator, lambda *_: None) as batcher:
        for comment in numbered(["tea"] * 10):
            assert batcher.submit([comment]).result()[0].action == "allow"


def test_by_default_an_outage_fails_its_requests_and_no_later_one(fragile):
    engine, moderator = fragile
    with Batcher(moderator) as batcher:
        engine.is_broken = lambda: True
        with pytest.raises(OutageError):
            batcher.submit(numbered(["tea"] * 500)).result()
        del engine.is_broken
        assert batcher.submit([Comment("a", "tea")]).result()[0].action == "allow"
