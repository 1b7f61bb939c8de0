import random
import string
import time
from dataclasses import replace

import pytest

from tests.review.steps import decide, drain, holds_text, outcomes, posted, skip
from tidegate import Comment
from tidegate.errors import OutageError
from tidegate.mapping import Deletion
from tidegate.policy import Policy
from tidegate.review.export import decided
from tidegate.review.item import Item, kind_of
from tidegate.review.queue import NoUndoError, ReviewQueue, StaleLeaseError
from tidegate.settings.review import ReviewOptions


def test_adding_twice_queues_once_and_an_edit_is_new(queue, items):
    assert queue.add(items("you clown") * 2) == 1
    assert queue.add(items("you clown")) == 0
    assert queue.add(items("a clown")) == 1


def test_a_threat_is_served_before_earlier_insults_and_samples_come_last(queue, items):
    samples = ReviewOptions(audit_share=1, flag_share=1)
    queue.add(items("nice tea", "a coupon", *["you clown"] * 300, options=samples))
    queue.add(items("stab you", id="late"))
    claimed = [queue.claim(f"r{number}").text for number in range(303)]
    assert claimed == ["stab you", *["you clown"] * 300, "a coupon", "nice tea"]


def test_two_reviewers_never_hold_one_item_and_a_reload_keeps_the_same_one(queue, items):
    queue.add(items("you clown"))
    lease = queue.claim("a")
    assert queue.claim("b") is None and queue.claim("a") == lease
    with pytest.raises(StaleLeaseError):
        decide(queue, lease, "b")


def test_an_abandoned_item_returns_and_its_old_lease_cannot_decide(redis, queue, items):
    queue.add(items("you clown"))
    stale = ReviewQueue(redis.url, ReviewOptions(lease_seconds=0.05)).claim("a")
    time.sleep(0.1)
    with pytest.raises(StaleLeaseError):
        decide(queue, stale)
    fresh = queue.claim("a")
    with pytest.raises(StaleLeaseError):
        decide(queue, stale)
    decide(queue, fresh)
    assert queue.add(items("you clown")) == queue.stats().pending == 0


def test_a_skipped_item_goes_to_someone_else_until_the_skip_is_taken_back(queue, items):
    queue.add(items("stab you", "you clown"))
    assert (skip(queue, "a"), skip(queue, "a"), queue.claim("a")) == ("c0", "c1", None)
    assert skip(queue, "b") == "c0" and queue.passed_over("a") == (2, 0)
    queue.unskip("a")
    assert (queue.claim("b").text, queue.claim("a").text) == ("you clown", "stab you")


def test_a_claim_does_no_more_work_after_many_skips(redis, queue, items):
    def commands_for_a_claim():
        redis.client.config_resetstat()
        lease = queue.claim("a")
        calls = sum(one["calls"] for one in redis.client.info("commandstats").values())
        queue.skip(lease.verdict.verdict_id, lease.token, "a")
        return calls

    queue.add(items(*["you clown"] * 400))
    work = [commands_for_a_claim() for _ in range(399)]
    assert max(work) <= work[0] + 2


def test_every_claim_is_the_most_urgent_that_the_reviewer_has_not_skipped(queue, items):
    chance, reviewers = random.Random(1), ["a", "ab", "b", "c"]
    queue.add(items(*chance.choices(["you clown", "stab you", "a clown", "tea"], k=60)))
    priorities = dict(queue.client.zrange(queue.script.key("priority"), 0, -1, withscores=True))
    left = {item.decode(): priority for item, priority in priorities.items()}
    skipped, holding = {name: set() for name in reviewers}, {}
    for _ in range(400):
        name = chance.choice(reviewers)
        if lease := holding.pop(name, None):
            if chance.random() < 0.85:
                queue.skip(lease.verdict.verdict_id, lease.token, name)
                skipped[name].add(lease.verdict.verdict_id)
            else:
                decide(queue, lease, name)
                del left[lease.verdict.verdict_id]
            continue
        free = (
            left.keys()
            - skipped[name]
            - {one.verdict.verdict_id for one in holding.values() if one}
        )
        lease = holding[name] = queue.claim(name)
        best = max(map(left.get, free), default=None)
        wanted = [item for item in free if left[item] == best] or [None]
        assert (lease and lease.verdict.verdict_id) in wanted
    assert len(left) < 45


def test_the_cap_sheds_the_least_severe_and_never_a_leased_item(redis, items):
    queue = ReviewQueue(redis.url, ReviewOptions(cap=2))
    queue.add(items("you clown", id="held"))
    lease = queue.claim("a")
    queue.add(items("the clown", "stab you"))
    assert outcomes(queue) == [("c0", "shed")]
    decide(queue, lease)
    assert queue.claim("a").text == "stab you"


def test_the_cap_counts_bytes(redis, items):
    queue = ReviewQueue(redis.url, ReviewOptions(cap_megabytes=0.05))
    queue.add(items("stab you", *["you clown"] * 30, parent_text="x" * 2000))
    stats = queue.stats()
    assert 44_000 < stats.bytes <= 50_000 and stats.pending + stats.shed == 31
    assert drain(queue)[0] == "c0" and queue.stats().bytes == 0


def test_padding_is_not_stored(queue, items):
    queue.add(items("you" + " \u200b" * 50_000 + "clown"))
    content = queue.claim("a").content
    assert (content.text, content.full_length) == ("you clown", 100_008)


def test_a_small_server_sheds_before_it_is_full(redis, queue, items):
    redis.client.config_set("maxmemory", "8mb")
    [large] = items("you clown " + "tea " * 20_000)
    for number in range(150):
        name = Comment(str(number), "").identity
        large.verdict.verdict_id = name
        assert queue.add([large]) == 1
    queue.add(items("stab you"))
    assert queue.stats().shed > 90 and queue.claim("a").text == "stab you"


def test_a_flood_of_different_texts_and_authors_does_not_fill_a_small_server(redis, queue, items):
    redis.client.config_set("maxmemory", "8mb")
    chance, [item] = random.Random(0), items("you clown")
    for _ in range(40):
        names = ["".join(chance.choices(string.ascii_lowercase, k=30)) for _ in range(100)]
        comments = [Comment(name, name, author=name, thread=name) for name in names]
        verdicts = [replace(item.verdict, verdict_id=one.identity) for one in comments]
        queue.add(
            [Item(c, v, "review", 2, c.text) for c, v in zip(comments, verdicts, strict=True)]
        )
        redis.client.delete(queue.script.key("outbox"))
    assert queue.stats().pending > 100


def test_a_full_server_refuses_new_items_but_can_be_drained(redis, queue, items):
    queue.add(items("you clown"))
    redis.client.config_set("maxmemory", 1)
    with pytest.raises(OutageError, match="memory"):
        queue.add(items("a clown"))
    assert drain(queue) == ["c0"]


def test_an_old_item_expires_and_its_text_goes_even_with_nothing_running(redis, items):
    queue = ReviewQueue(redis.url, ReviewOptions(expire_hours=0.1 / 3600))
    queue.add(items("you clown", parent_text="the river"))
    time.sleep(0.2)
    assert not holds_text(redis, "clown") and not holds_text(redis, "river")
    assert queue.claim("a") is None and outcomes(queue) == [("c0", "expired")]


def test_decided_text_is_kept_for_the_set_time(redis, items):
    queue = ReviewQueue(redis.url, ReviewOptions(keep_decided_days=1 / 86_400))
    [item] = items("you clown")
    queue.add([item])
    decide(queue)
    assert [(one.decision.outcome, one.text) for one in decided(queue)] == [("upheld", "you clown")]
    time.sleep(1.1)
    assert not list(decided(queue)) and not holds_text(redis, "clown")
    with pytest.raises(NoUndoError):
        queue.undo(item.verdict.verdict_id, "a")


def test_an_edit_is_shown_beside_the_waiting_text_whatever_order_a_replay_takes(queue, items):
    nothing_sampled = ReviewOptions(audit_share=0)
    first, calm = items(posted("p", "you clown", 1), posted("p", "tea", 2), options=nothing_sampled)
    queue.add([first, calm, first])
    assert queue.claim("a").later_text == "tea"
    queue.add([*items(posted("p", "stab you", 3)), calm])
    assert queue.claim("a").later_text == "stab you"
    assert (queue.claim("b").text, queue.claim("b").earlier_text) == ("stab you", "you clown")
    queue.add(items(posted("p", "you clown", 4)))
    assert queue.claim("a").later_text is None


def test_nothing_is_left_once_everything_has_expired(redis, items):
    instant = 0.3 / 86_400
    options = ReviewOptions(expire_hours=1, keep_decided_days=instant, remember_days=instant)
    queue = ReviewQueue(redis.url, options)
    queue.add(items(*[posted(f"p{n}", "you clown", n, author="ann") for n in range(4)]))
    queue.add(items(posted("p0", "a clown", 5, author="ann")))
    skip(queue, "b")
    queue.withdraw([Deletion("p1")])
    drain(queue)
    queue.forget_author("ann")
    time.sleep(0.4)
    queue.sweep()
    left = {key.decode().rpartition(":")[2] for key in redis.client.scan_iter()}
    assert left == {"counts", "tallies", "outbox", "bands", "holding", "last_decided"}
    assert redis.client.hmget(queue.script.key("counts"), "bytes", "kept_bytes") == [b"0", b"0"]


def test_the_samples_have_about_the_set_shares(items):
    def drawn(verdicts, **options):
        return sum(bool(kind_of(one, ReviewOptions(**options), Policy())) for one in verdicts)

    allowed = [item.verdict for item in items(*["tea"] * 4000)]
    assert 160 < drawn(allowed, audit_share=0.05) < 240 and not drawn(allowed, audit_share=0)
    flags = [item.verdict for item in items(*["a coupon"] * 2000)]
    assert 70 < drawn(flags) < 130 and drawn(flags, flags=True) == 2000
