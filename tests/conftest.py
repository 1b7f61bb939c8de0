import atexit
import fcntl
import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Test processes run side by side, and torch's threads would only fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Tidegate keeps the policies that it has used there.
os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(prefix="tidegate-state-")

from tests import tiny
from tests.servers import kafka, kafka_broker
from tests.servers import triton as triton_server
from tests.servers.redis import Redis
from tests.servers.stream import Stream
from tidegate import Moderator

ROOT = Path(__file__).parents[1]
KAFKA_FOLDER = "TIDEGATE_TEST_KAFKA_FOLDER"
atexit.register(shutil.rmtree, os.environ["XDG_STATE_HOME"], ignore_errors=True)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Whichever test process first needs the broker starts it, and the main process stops it."""
    if not hasattr(config, "workerinput"):
        folder = os.environ[KAFKA_FOLDER] = tempfile.mkdtemp(prefix="tidegate-kafka-")
        config.add_cleanup(lambda: kafka_broker.remove_shared(Path(folder)))


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """The folder where the tiny model was trained, once for all test processes.

    TIDEGATE_TEST_WORKSHOP names a folder that keeps it from one run to the next.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "workshop"
    folder = Path(os.environ.get("TIDEGATE_TEST_WORKSHOP", folder))
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "repository/tiny/1").exists():
            tiny.build(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_settings(workshop):
    return {"model": str(workshop / "repository/tiny"), "policy": str(workshop / "policy.toml")}


@pytest.fixture(scope="session")
def tiny_flags(tiny_settings):
    return [f"--{name}={value}" for name, value in tiny_settings.items()]


@pytest.fixture(scope="session")
def tiny_moderator(tiny_settings):
    with Moderator(**tiny_settings) as moderator:
        yield moderator


@pytest.fixture(scope="session")
def moderator():
    """The shipped model."""
    with Moderator() as moderator:
        yield moderator


@pytest.fixture(scope="session")
def repository(workshop, tmp_path_factory):
    """The committed models and the tiny one, for Triton."""
    if not triton_server.WHEEL.exists():
        pytest.skip("Triton's server needs Linux and TRITON_PYTHON; see the Makefile")
    folder = tmp_path_factory.mktemp("repository")
    for config in (ROOT / "model_repository").glob("*/config.pbtxt"):
        (folder / config.parent.name).symlink_to(config.parent)
    (folder / "tiny").symlink_to(workshop / "repository/tiny")
    return folder


@pytest.fixture(scope="session")
def triton(repository, tmp_path_factory):
    with triton_server.Triton(repository, tmp_path_factory.mktemp("triton")) as server:
        yield server


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def broker():
    """Apache Kafka, shared by all test processes. A test that names this always runs on it."""
    return kafka_broker.shared(Path(os.environ[KAFKA_FOLDER]))


@pytest.fixture
def mock_only():
    """A test that names this runs on librdkafka's mock, where it can inject errors."""


@pytest.fixture
def cluster(request):
    """Apache Kafka, unless TIDEGATE_TEST_KAFKA is `mock` or TIDEGATE_TEST_BROKERS names yours."""
    if "broker" in request.fixturenames:
        brokers = request.getfixturevalue("broker").address
    elif "mock_only" in request.fixturenames or os.environ.get("TIDEGATE_TEST_KAFKA") == "mock":
        brokers = None
    else:
        brokers = (
            os.environ.get("TIDEGATE_TEST_BROKERS") or request.getfixturevalue("broker").address
        )
    with closing(kafka.RealCluster(brokers) if brokers else kafka.MockCluster()) as cluster:
        yield cluster


@pytest.fixture
def stream(cluster, redis, tmp_path, tiny_settings, triton):
    """Workers score the tiny model on Triton: without torch they start in a second."""
    with closing(
        Stream(cluster, redis, tmp_path, triton=triton.address, **tiny_settings)
    ) as stream:
        yield stream


@pytest.fixture(scope="session")
def data():
    folder = ROOT / os.environ.get("TIDEGATE_DATA", "../shared/data")
    if not (folder / "stream.jsonl.gz").exists():
        pytest.skip("the public data sets are absent; name their folder in TIDEGATE_DATA")
    return folder
