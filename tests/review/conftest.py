import subprocess

import httpx
import pytest

from tests.servers.stream import ENVIRONMENT, TIDEGATE
from tests.servers.waiting import wait_for
from tidegate import Comment
from tidegate.demo.servers import free_port
from tidegate.review.item import Item


@pytest.fixture
def items(tiny_moderator):
    """Makes queue items from texts. Ids are `c0`, `c1` and so on, unless one is given."""

    def make(*texts, id=None):
        comments = [Comment(id or f"c{number}", text) for number, text in enumerate(texts)]
        verdicts = tiny_moderator.moderate(comments)
        return [Item.of(v, t, tiny_moderator.policy) for v, t in zip(verdicts, texts, strict=True)]

    return make


class Desk:
    """A `tidegate review serve` process with eight reviewers, `r0` to `r7`."""

    def __init__(self, stream):
        self.tokens = {f"r{number}": f"token-of-reviewer-{number}" for number in range(8)}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        config = stream.config(reviewers=self.tokens)
        self._command = [*TIDEGATE, "review", "serve", f"--port={self.port}", f"--config={config}"]

    def start(self):
        self.process = subprocess.Popen(self._command, env=ENVIRONMENT)
        wait_for(self._is_up)

    def _is_up(self):
        assert self.process.poll() is None
        try:
            return self.client().get("/healthz").is_success
        except httpx.TransportError:
            return False

    def client(self, reviewer=None):
        headers = {"Authorization": f"Bearer {self.tokens[reviewer]}"} if reviewer else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def desk(stream):
    desk = Desk(stream)
    desk.start()
    yield desk
    desk.kill()
