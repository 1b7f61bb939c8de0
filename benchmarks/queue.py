"""The time to claim the next review with 100,000 waiting, on a Redis that syncs every write."""

import tempfile
import time
from dataclasses import replace

import numpy as np

from benchmarks.corpus import report
from benchmarks.made_up import made_up
from tests.servers.redis import Redis
from tidegate import Comment, Moderator
from tidegate.review.item import Item
from tidegate.review.queue import ReviewQueue

if __name__ == "__main__":
    [verdict] = Moderator().moderate(["What a dumb take."])
    items = [
        Item(replace(verdict, verdict_id=Comment(str(n), text).identity), text, 1 + n % 997 / 300)
        for n, text in enumerate(made_up(100_000))
    ]
    with tempfile.TemporaryDirectory() as folder, Redis(folder) as redis:
        queue = ReviewQueue(redis.url)
        start = time.perf_counter()
        added = queue.add(items)
        size = redis.client.info("memory")["used_memory"] / 1e6
        report("enqueue", f"{added / (time.perf_counter() - start):,.0f} a second; {size:.0f} MB")
        times = []
        for _ in range(1000):
            start = time.perf_counter()
            lease = queue.claim("a")
            times.append((time.perf_counter() - start) * 1000)
            queue.decide(lease.verdict.verdict_id, lease.token, "a", {"toxic": True})
        report("claim", "p50 {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(times, [50, 99])))
