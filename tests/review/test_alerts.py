"""Near copies, authors' records and alerts."""

import random
import time
from dataclasses import replace

import pytest

from tests import tiny
from tests.review.steps import decide, drain
from tidegate import Comment
from tidegate.policy import Policy, Rule
from tidegate.review.alert import Alert
from tidegate.review.item import Item, kind_of
from tidegate.review.queue import ReviewQueue
from tidegate.review.views import AuthorRecord
from tidegate.settings.review import AlertOptions, ReviewOptions

NOON = 1_700_000_000
COPY = "we stab you the music was nice the river is bread"


@pytest.fixture
def queue(redis):
    return ReviewQueue(redis.url, raises_alerts=True)


def alerts(queue):
    entries = queue.client.zrange(queue.script.key("alerts"), 0, -1)
    return sorted(map(Alert.from_entry, entries), key=lambda alert: alert.first)


def raid(kind, count, *, start=NOON, gap=5, name="c"):
    """Comments that have in common only their author, their thread or nearly all their text."""
    return [
        Comment(
            f"{name}{number}",
            f"@user{number} {COPY} {'!' * number}" if kind == "copies" else "you clown",
            author="ann" if kind == "author" else f"author-{number}",
            thread="post" if kind == "thread" else f"thread-{number}",
            time=start + number * gap,
        )
        for number in range(count)
    ]


@pytest.mark.parametrize(("kind", "threshold"), [("author", 6), ("thread", 7), ("copies", 6)])
def test_a_long_raid_is_one_alert_and_a_replay_adds_nothing(queue, items, kind, threshold):
    comments = items(*raid(kind, 300))
    for _ in range(3):
        queue.add(comments[: threshold - 1])
    assert not alerts(queue)
    queue.add(comments * 2)
    [alert] = alerts(queue)
    assert (alert.kind, alert.count) == (kind, threshold)
    assert alert.comments == [f"c{number}" for number in range(threshold)]
    assert (alert.author, alert.thread) == {"author": ("ann", None), "thread": (None, "post")}.get(
        kind, (None, None)
    )


def test_a_backlog_is_no_raid_and_a_later_raid_is_a_new_alert(queue, items):
    queue.add(items(*raid("author", 100, gap=121)))
    assert not alerts(queue)
    for name, hours in (("x", 1), ("y", 2)):
        queue.add(items(*raid("author", 20, start=NOON + hours * 3600, name=name)))
    assert len(alerts(queue)) == 2


def test_a_raid_is_found_once_when_partitions_are_read_at_different_speeds(queue, items):
    comments = items(*raid("thread", 40))
    random.Random(0).shuffle(comments)
    queue.add(comments[:7])
    assert len(alerts(queue)) == 1
    queue.add(comments)
    assert len(alerts(queue)) == 1


def test_a_few_people_quarrelling_edits_and_dismissed_comments_raise_nothing(queue, items):
    quarrel = raid("thread", 15)
    for number, comment in enumerate(quarrel):
        comment.author = f"author-{number % 3}"
    edits = [Comment("e", f"clown {'tea ' * n}", author="bo", time=NOON + n) for n in range(12)]
    queue.add(items(*quarrel, *edits, *raid("author", 5, name="d")))
    drain(queue)
    queue.add(items(*raid("author", 5, name="f")))
    assert not alerts(queue)


def test_someone_who_writes_of_self_harm_is_no_offender(queue, items, tiny_moderator):
    game = Rule(name="game", action="ignore", terms=["kill"])
    policy = tiny_moderator.policy.replace(rules=[game])
    for item in items(*raid("author", 12)):
        verdict = replace(item.verdict, labels=["self_harm"], rules=["game"])
        queue.add([Item.of(item.comment, verdict, "review", policy)])
    lease = queue.claim("a")
    queue.decide(lease.verdict.verdict_id, lease.token, "a", {"self_harm": True})
    assert not alerts(queue) and queue.claim("a").record == AuthorRecord(0, upheld=0, dismissed=0)


def test_a_flag_does_not_keep_someone_at_risk_from_a_person(items):
    [flagged] = items("a coupon")
    policy, options = Policy(labels={"self_harm": {"review": 0.2}}), ReviewOptions(flag_share=0)
    kinds = [
        kind_of(replace(flagged.verdict, scores={"self_harm": score}), options, policy)
        for score in (0.1, 0.3)
    ]
    assert kinds == [None, "flag"]


def test_a_dismissed_comment_counts_again_once_it_is_edited_into_abuse(queue, items):
    queue.add(items(*raid("author", 5)))
    drain(queue)
    edits = [replace(one, text=f"{one.text} stab", time=one.time + 60) for one in raid("author", 6)]
    queue.add(items(*edits))
    assert len(alerts(queue)) == 1


def test_a_repeat_offender_comes_sooner_but_not_before_a_threat(queue, items):
    queue.add(items("a coupon", "the coupon", "stab", "we clown", author="ann"))
    for _ in range(4):
        lease = queue.claim("a")
        decide(queue, lease, upheld="coupon" in lease.text)
    queue.add(items(*[Comment(name, "you clown", author=name) for name in ("bo", "ann", "cy")]))
    queue.add(items("stab you", id="threat", author="di"))
    assert queue.claim("a").verdict.id == "threat"
    lease = queue.claim("b")
    assert (lease.verdict.id, lease.record) == ("ann", AuthorRecord(2, upheld=2, dismissed=2))


def test_the_counts_expire(redis, items):
    queue = ReviewQueue(redis.url, alerts=AlertOptions(record_days=0.2 / 86_400))
    queue.add(items(*raid("author", 3)))
    time.sleep(0.3)
    assert queue.claim("a").record.abusive == 0
    assert not redis.client.exists(*map(queue.script.key, ("activity", "counted")))


def test_a_group_is_decided_as_it_was_shown_with_a_record_each_and_one_undo(site, items):
    site.queue.add(items(*raid("copies", 50)))
    client = site.client("r0")
    case = client.post("/api/claim").json()
    assert (case["group"]["size"], len(case["group"]["members"])) == (50, 49)
    site.queue.add(items(*raid("copies", 1, name="unseen")))
    held = {"verdict_id": case["verdict_id"], "lease": case["lease"]}
    client.post("/api/uphold", json=held | {"labels": ["threat"], "group": True})
    assert {one["id"] for one in site.decisions(50)} == {f"c{number}" for number in range(50)}
    assert site.queue.stats().pending == 1
    client.post("/api/undo", json={"verdict_id": case["verdict_id"]})
    assert (site.queue.stats().pending, site.queue.stats().upheld) == (51, 0)
    assert client.post("/api/claim").json()["verdict_id"] == case["verdict_id"]


def test_a_group_leaves_out_what_is_unlike_held_by_another_or_in_another_community(queue, items):
    unlike = [f"{text} clown" for text in tiny.comments(30, share=0) if len(text) > 30]
    queue.add(items(*raid("copies", 4)) + items(*[Comment(text, text) for text in unlike]))
    lease = queue.claim("a")
    queue.add(items(COPY, id="elsewhere", community="kids"))
    assert len(queue.members(lease, "a")) == 3
    taken = queue.claim("b", wanted=queue.members(lease, "a")[0].verdict.verdict_id)
    assert len(decide(queue, lease, members=True)) == 3
    assert queue.claim("b").token == taken.token
