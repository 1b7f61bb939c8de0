"""Replays the stream as one hour, with made-up authors and threads and ten planted raids.

The raids are planted twice: with any tweets that people labelled offensive, which measures the
model and the counting together, and with only those that the model catches.
"""

import argparse
import json
import random
import tempfile
import time
from dataclasses import replace

from prometheus_client import CollectorRegistry

from benchmarks.corpus import report, rows, texts
from tests.servers.redis import Redis
from tidegate import Comment, Moderator
from tidegate.demo.servers import mock_kafka
from tidegate.health import Health
from tidegate.kafka.clients import Kafka
from tidegate.kafka.scan import scan
from tidegate.outages import give_up
from tidegate.outputs import open_outputs
from tidegate.review.outbox import Outbox
from tidegate.review.queue import ReviewQueue
from tidegate.settings import Settings

START, HOUR = 1_800_000_000, 3600
AUTHORS, THREADS = 8000, 2000
RAIDS = ["author"] * 3 + ["thread"] * 4 + ["copies"] * 3
RAID_COMMENTS, RAID_SECONDS = 50, 300
BATCH = 1024


def ordinary(chance, stream, seconds):
    """A few authors and threads are far busier than the rest, as on any site."""

    def skewed(name, count):
        weights = [1 / (rank + 100) for rank in range(count)]
        return chance.choices([f"{name}-{rank}" for rank in range(count)], weights, k=len(stream))

    context = zip(stream, skewed("author", AUTHORS), skewed("thread", THREADS), strict=True)
    return [
        Comment(f"c{n}", text, author=author, thread=thread, time=START + n * seconds / len(stream))
        for n, (text, author, thread) in enumerate(context)
    ]


def near_copy(chance, text):
    """It mentions someone, loses a word, and gains an ending."""
    words = text.split()
    del words[chance.randrange(len(words))]
    ending = chance.choice(["", "!!!", " lol", " 😂", " seriously", f" {chance.randrange(999)}"])
    return f"@user{chance.randrange(999)} {' '.join(words)}{ending}"


def planted(chance, number, kind, offensive, seconds):
    start = START + chance.uniform(0, max(0, seconds - RAID_SECONDS))
    times = sorted(start + chance.uniform(0, RAID_SECONDS) for _ in range(RAID_COMMENTS))
    original = chance.choice([text for text in offensive if len(text.split()) >= 8])
    # Were a tweet drawn six times, that would be a true raid of copies that nobody planted.
    own = chance.sample(offensive, RAID_COMMENTS)
    return [
        Comment(
            f"raid-{number}-{n}",
            near_copy(chance, original) if kind == "copies" else own[n],
            author=f"raider-{number}" if kind == "author" else f"raider-{number}-{n}",
            thread=f"target-{number}"
            if kind == "thread"
            else f"thread-{chance.randrange(THREADS)}",
            time=moment,
        )
        for n, moment in enumerate(times)
    ]


def deliver(moderator, results, mapping):
    """The seconds that delivery took, and the alerts that it raised."""
    with tempfile.TemporaryDirectory() as folder, Redis(folder) as redis, mock_kafka() as brokers:
        stated = {"brokers": brokers, "redis": redis.url, "mapping": mapping}
        settings = Settings.model_validate(stated)
        kafka = Kafka(settings)
        with open_outputs(settings, kafka, moderator, CollectorRegistry(), Health()) as outputs:
            start = time.perf_counter()
            for at in range(0, len(results), BATCH):
                outputs.deliver(results[at : at + BATCH], lambda _: give_up)
            seconds = time.perf_counter() - start
        if not mapping:
            return seconds, []
        Outbox.connect(settings, ReviewQueue.connect(settings)).send_alerts()
        return seconds, [json.loads(one.value()) for one in scan(kafka, "raids", "alerts")]


def is_caught(verdict):
    return verdict.action in ("flag", "review")


def report_detection(results, alerts):
    for number, kind in enumerate(RAIDS):
        own = f"raid-{number}-"
        raised = [a for a in alerts if a["kind"] == kind and a["comments"][-1].startswith(own)]
        alerts = [alert for alert in alerts if alert not in raised[:1]]
        after = raised and int(raised[0]["comments"][-1].removeprefix(own)) + 1
        caught = sum(one.id.startswith(own) and is_caught(verdict) for one, verdict in results)
        found = f"found after {after} comments" if raised else "missed"
        report(f"  {kind}", f"{found}; the model caught {caught} of {RAID_COMMENTS}")
    report("  false or repeated alerts", len(alerts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=20_000, help="fewer make a part of the hour")
    parser.add_argument("--model", default=Settings().model)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    chance, stream = random.Random(asked.seed), texts("stream")
    seconds = HOUR * min(1, asked.size / len(stream))
    offensive = [row["text"] for row in rows("olid_validation") if float(row["offensive"])]

    with Moderator(asked.model) as moderator:

        def scored(comments):
            return list(zip(comments, moderator.moderate(comments), strict=True))

        start = time.perf_counter()
        usual = scored(ordinary(chance, stream[: asked.size], seconds))
        scoring = time.perf_counter() - start
        share = sum(is_caught(verdict) for _, verdict in usual) / len(usual)
        report(f"ordinary comments that {moderator.model.id} flags or reviews", f"{share:.1%}")
        caught = [text for text, verdict in scored(offensive) if is_caught(verdict)]
        for name, pool in (("any offensive tweets", offensive), ("tweets it catches", caught)):
            raids = [planted(chance, *raid, pool, seconds) for raid in enumerate(RAIDS)]
            results = usual + scored([comment for raid in raids for comment in raid])
            results.sort(key=lambda result: result[0].time)
            counting, alerts = deliver(moderator, results, {"author": "author", "thread": "thread"})
            report(f"raids of {name}", "")
            report_detection(results, alerts)
        bare = [(replace(one, author=None, thread=None), verdict) for one, verdict in results]
        without, _ = deliver(moderator, bare, {})
    report("rate lost to counting", f"{1 - (scoring + without) / (scoring + counting):.1%}")


if __name__ == "__main__":
    main()
