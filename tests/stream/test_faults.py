"""Real processes, seeded faults. Those marked `chaos` run under `make chaos`."""

import random
import shutil
import signal
import sys
import threading
import time
from contextlib import contextmanager

import grpc
import psutil
import pytest
from confluent_kafka import KafkaError

from tests import tiny
from tests.servers.triton import Triton, broken_replica

chaos = pytest.mark.chaos
# So that a short outage outlasts the poll interval.
SHORT_GROUP = {"max.poll.interval.ms": 6000, "session.timeout.ms": 6000}
OUTAGE_SECONDS = 8
PROTOCOLS = {
    "classic": SHORT_GROUP,
    "kip848": {"group.protocol": "consumer", "max.poll.interval.ms": 6000},
}

# A worker with the classic mistake: it treats a batch as delivered as soon as it is read.
COMMITS_EARLY = """
from tidegate.cli import main
from tidegate.stream.pipeline import Pipeline
start = Pipeline.start
def start_and_call_delivered(self, batch):
    start(self, batch)
    batch.partition.delivered = batch.progress
Pipeline.start = start_and_call_delivered
main()
"""


@contextmanager
def traffic(stream, per_second=300):
    """Comments keep arriving for as long as the block runs."""
    ending = threading.Event()

    def feed():
        while not ending.wait(0.1):
            stream.send(tiny.comments(per_second // 10, seed=len(stream.sent)))

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        ending.set()
        feeder.join()


def progress(stream):
    """Waits until verdicts are flowing."""
    stream.until_seen("verdicts", len(stream.seen["verdicts"]) + 30)


def assert_nothing_lost(stream, seconds=90, dead_letters=0):
    expected = {name: tiny.expected_action(text) for name, text in stream.sent.items()}
    flags = {name for name, action in expected.items() if action == "flag"}
    reviews = {name for name, action in expected.items() if action == "review"}
    stream.until(lambda: stream.ids("verdicts").keys() == expected.keys(), seconds)
    stream.until(lambda: stream.ids("flags").keys() == flags, seconds)
    stream.until(lambda: stream.queue.stats().pending == len(reviews), seconds)
    assert all(verdict["action"] == expected[verdict["id"]] for verdict in stream.seen["verdicts"])
    assert len(stream.seen["dead_letters"]) == dead_letters


def outlast(stream, worker, seconds=OUTAGE_SECONDS):
    """Sits out an outage, during which the worker must pause, stay alive and not be ready."""
    stream.until(lambda: worker.metric("tidegate_paused") == 1)
    time.sleep(seconds)
    assert worker.get("/healthz")[0] == 200
    stream.until(lambda: worker.get("/readyz")[0] == 503)


@pytest.fixture
def own_triton(stream, workshop, tmp_path):
    """A server that the test may break."""
    with Triton(workshop / "repository", tmp_path) as server:
        stream.settings |= {"triton": server.address, "triton_options": {"timeout_seconds": 3}}
        yield server


def test_kill_9_at_random_moments(stream):
    chance = random.Random(2)
    with traffic(stream, 100):
        for _ in range(2):
            worker = stream.start(kafka=PROTOCOLS["kip848"])
            progress(stream)
            time.sleep(chance.random() * 0.6)
            worker.kill()
    stream.start(kafka=PROTOCOLS["kip848"])
    assert_nothing_lost(stream)


@pytest.mark.parametrize("commits_early", [False, True])
def test_a_kill_between_scoring_and_delivery_loses_comments_only_if_commits_come_early(
    stream, mock_only, commits_early
):
    stream.settings["kafka"] = PROTOCOLS["kip848"]
    stream.send(tiny.comments(200))
    stream.cluster.refuse_deliveries(KafkaError.TOPIC_AUTHORIZATION_FAILED, 5000)
    worker = stream.start(
        **({"program": [sys.executable, "-c", COMMITS_EARLY]} if commits_early else {})
    )
    stream.until(lambda: worker.metric('tidegate_retries_total{server="kafka"}') >= 4)
    worker.kill()
    worker.wait()
    stream.cluster.accept_deliveries()
    successor = stream.start()
    stream.until(lambda: successor.metric("tidegate_partitions") == 4)
    if commits_early:
        with pytest.raises(AssertionError, match="gave up"):
            assert_nothing_lost(stream, seconds=3)
    else:
        assert_nothing_lost(stream)


def test_sigterm_under_load_repeats_nothing(stream):
    stream.settings["kafka"] = PROTOCOLS["kip848"]
    with traffic(stream, 1000):
        for _ in range(2):
            worker = stream.start()
            progress(stream)
            worker.stop()
    stream.start()
    assert_nothing_lost(stream)
    assert set(stream.ids("verdicts").values()) == {1}


@pytest.mark.parametrize(
    ("protocol", "paused"),
    [
        ("classic", False),
        ("kip848", True),
        pytest.param("classic", True, marks=chaos),
        pytest.param("kip848", False, marks=chaos),
    ],
)
def test_workers_join_and_leave_under_load(stream, redis, protocol, paused):
    stream.settings |= {"kafka": PROTOCOLS[protocol], "stream": {"drain_seconds": 3}}
    first = stream.start()
    with traffic(stream, 100):
        progress(stream)
        if paused:
            redis.client.config_set("maxmemory", 1)
            outlast(stream, first, 0)
        second = stream.start()
        stream.until(lambda: second.metric("tidegate_partitions") == 2)
        second.stop()
        stream.until(lambda: first.metric("tidegate_partitions") == 4)
        redis.client.config_set("maxmemory", 0)
    assert_nothing_lost(stream)


@chaos
def test_a_killed_workers_partitions_move_within_15_seconds_by_default(stream):
    first, second = stream.start(), stream.start()
    with traffic(stream, 100):
        stream.until(lambda: all(w.metric("tidegate_partitions") == 2 for w in (first, second)))
        first.kill()
        killed = time.monotonic()
        stream.until(lambda: second.metric("tidegate_partitions") == 4)
        assert time.monotonic() - killed < 15
    assert_nothing_lost(stream)


def other_weights(workshop, folder):
    import torch

    shutil.copytree(workshop / "repository", folder)
    module = torch.jit.load(folder / "tiny/1/model.pt")
    for network in (module.screen, module.hybrid):
        network.line[2] -= 6
    module.save(str(folder / "tiny/1/model.pt"))
    return folder


@pytest.mark.parametrize(
    "fault",
    [
        "other weights",
        *(pytest.param(name, marks=chaos) for name in ("killed", "frozen", "without the model")),
    ],
)
def test_a_triton_outage_pauses(stream, own_triton, workshop, tmp_path, fault):
    worker = stream.start(kafka=SHORT_GROUP)
    stream.send(tiny.comments(50))
    stream.until_seen("verdicts", 50)
    own_triton.send(signal.SIGSTOP) if fault == "frozen" else own_triton.kill()
    if fault == "other weights":
        own_triton.start(other_weights(workshop, tmp_path / "other"))
    if fault == "without the model":
        (tmp_path / "empty").mkdir()
        own_triton.start(tmp_path / "empty")
    with traffic(stream, 100):
        outlast(stream, worker)
        assert len(stream.seen["verdicts"]) == 50
    own_triton.kill()
    own_triton.start()
    assert_nothing_lost(stream)
    assert '"lost"' not in worker.log()


@pytest.mark.parametrize("status", ["INTERNAL", "UNAVAILABLE", "INVALID_ARGUMENT"])
def test_one_broken_triton_replica_of_two_costs_no_comment_its_verdict(stream, triton, status):
    with broken_replica(grpc.StatusCode[status]) as broken:
        worker = stream.start(triton=f"ipv4:{triton.address},{broken}")
        for count in range(1, 11):
            stream.send(["nice tea"])
            stream.until_seen("verdicts", count)
        stream.send(tiny.comments(300))
        assert_nothing_lost(stream)
    assert "a Triton replica may be broken" in worker.log()


@chaos
def test_a_slow_triton_leaves_memory_flat_and_the_worker_in_its_group(stream, own_triton):
    worker = stream.start(kafka=SHORT_GROUP, triton_options={"timeout_seconds": 30})
    stream.send(tiny.comments(50))
    stream.until_seen("verdicts", 50)
    own_triton.slow.touch()
    stream.send(tiny.comments(100_000, share=0.01))
    sizes = []
    for _ in range(8):
        time.sleep(5)
        sizes.append(psutil.Process(worker.pid).memory_info().rss)
    own_triton.slow.unlink()
    assert max(sizes) < 1.25 * sizes[1]
    assert_nothing_lost(stream, 300)
    assert '"lost"' not in worker.log()


@pytest.mark.parametrize("fault", ["killed", pytest.param("out of memory", marks=chaos)])
def test_a_redis_outage_pauses(stream, redis, fault):
    worker = stream.start(kafka=SHORT_GROUP)
    with traffic(stream, 100):
        progress(stream)
        redis.kill() if fault == "killed" else redis.client.config_set("maxmemory", 1)
        outlast(stream, worker)
        redis.start() if fault == "killed" else redis.client.config_set("maxmemory", 0)
    assert_nothing_lost(stream)
    assert set(stream.ids("verdicts").values()) == {1}


@pytest.mark.parametrize("fault", ["down", pytest.param("refusing", marks=chaos)])
def test_a_kafka_outage_pauses(stream, mock_only, fault):
    stream.send(tiny.comments(6000))
    worker = stream.start(
        kafka=SHORT_GROUP | {"message.timeout.ms": 3000}, stream={"batch_size": 20}
    )
    progress(stream)
    if fault == "down":
        stream.cluster.down()
    else:
        stream.cluster.refuse_deliveries(KafkaError.TOPIC_AUTHORIZATION_FAILED, 5000)
    outlast(stream, worker)
    stream.cluster.up()
    stream.cluster.accept_deliveries()
    assert_nothing_lost(stream)
    assert worker.poll() is None


def test_a_flood_of_bad_records_does_not_stop_the_worker(stream):
    worker = stream.start()
    stream.send(tiny.comments(20))
    stream.until_seen("verdicts", 20)
    stream.send_raw(*[b"\xff", b"{", {"id": 1}] * 1000)
    stream.send(tiny.comments(200))
    stream.until_seen("dead_letters", 3000)
    assert_nothing_lost(stream, dead_letters=3000)
    assert worker.poll() is None


def test_a_full_queue_sheds_the_mildest_and_says_so_on_decisions(stream):
    stream.send([f"{tiny.INSULT} tea"] * 1000 + [f"{tiny.THREAT} you"] + [tiny.INSULT] * 100)
    stream.start(review={"cap": 50, "audit_share": 0, "flag_share": 0})
    shed = stream.until_seen("decisions", 1101 - 50)
    assert {(decision["outcome"], decision["reviewed"]) for decision in shed} == {("shed", False)}
    assert len(stream.until_seen("verdicts", 1101)) == 1101
    assert (stream.queue.stats().pending, stream.queue.stats().shed) == (50, 1051)
    assert stream.queue.claim("a").text == f"{tiny.THREAT} you"
