"""Throwaway Kafka and Redis servers on free loopback ports."""

import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from tidegate.errors import TidegateError

_START_SECONDS = 20


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def mock_kafka() -> Iterator[str]:
    """librdkafka's mock cluster: the real protocol, in memory, 5 MiB a partition."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    broker = next(iter(host.list_topics(timeout=_START_SECONDS).brokers.values()))
    yield f"{broker.host}:{broker.port}"
    del host


@contextmanager
def redis_server() -> Iterator[str]:
    """Yields its URL. It has a password, since other users of the machine can reach loopback."""
    port, password = free_port(), secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as folder:
        process = start_redis(port, f'dir "{folder}"\nsave ""\nrequirepass {password}')
        try:
            yield f"redis://:{password}@127.0.0.1:{port}"
        finally:
            process.terminate()
            process.wait()


def start_redis(port: int, config: str) -> subprocess.Popen[bytes]:
    if not (program := shutil.which("redis-server")):
        raise TidegateError(
            "the demo needs redis-server: `sudo apt install redis-server` or `brew install redis`"
        )
    # In its own session, Ctrl-C does not reach it before the worker has stopped.
    process = subprocess.Popen(
        [program, "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    )
    assert process.stdin
    with process.stdin as lines:
        lines.write(f"bind 127.0.0.1\nport {port}\n{config}\n".encode())
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process
        time.sleep(0.02)
    process.kill()
    raise TidegateError("redis-server did not start")
