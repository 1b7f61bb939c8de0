import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing
from operator import itemgetter
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from tests.servers.stream import ENVIRONMENT, TIDEGATE, Stream
from tests.servers.waiting import wait_for
from tidegate import Comment
from tidegate.demo.servers import free_port
from tidegate.review.desk.access import Access
from tidegate.review.desk.desk import Desk
from tidegate.review.desk.server import build_app
from tidegate.review.item import Item, kind_of
from tidegate.review.outbox import Outbox
from tidegate.review.queue import ReviewQueue
from tidegate.settings.review import ReviewOptions

TOKENS = {f"r{number}": f"token-of-reviewer-{number}" for number in range(8)}


@pytest.fixture
def items(tiny_moderator):
    """Makes queue items from texts or comments. Every flag is queued, and every `allow` audited.

    Texts get the ids `c0`, `c1` and so on, unless one is given, and the other keywords as context.
    """

    def make(*texts, id=None, options=None, **context):
        policy = tiny_moderator.policy
        options = options or ReviewOptions(flags=True, audit_share=1)
        comments = [
            text if isinstance(text, Comment) else Comment(id or f"c{number}", text, **context)
            for number, text in enumerate(texts)
        ]
        return [
            Item.of(comment, verdict, kind_of(verdict, options, policy), policy)
            for comment, verdict in zip(comments, tiny_moderator.moderate(comments), strict=True)
        ]

    return make


@pytest.fixture
def queue(redis):
    return ReviewQueue(redis.url)


@pytest.fixture
def local_desk(queue, tiny_moderator):
    """A desk with no server and no Kafka. Its decisions stay in the outbox."""
    return Desk(queue, SimpleNamespace(send_now=lambda _: False), tiny_moderator)


class Site:
    """A desk with eight reviewers, `r0` to `r7`."""

    tokens = TOKENS

    def client(self, reviewer=None):
        headers = {"Authorization": f"Bearer {self.tokens[reviewer]}"} if reviewer else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)


class DeskProcess(Site):
    """`tidegate review serve`."""

    def __init__(self, stream):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        config = stream.config(reviewers=self.tokens)
        self._command = [*TIDEGATE, "review", "serve", f"--port={port}", f"--config={config}"]

    def start(self):
        self.process = subprocess.Popen(self._command, env=ENVIRONMENT)
        wait_for(self._is_up)

    def _is_up(self):
        assert self.process.poll() is None
        try:
            return self.client().get("/healthz").is_success
        except httpx.TransportError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def desk(stream):
    desk = DeskProcess(stream)
    desk.start()
    yield desk
    desk.kill()


@pytest.fixture
def topics(mock_only, cluster, redis, tmp_path, tiny_settings):
    """A `Stream` on the mock cluster, for tests that start no worker."""
    with closing(Stream(cluster, redis, tmp_path, **tiny_settings)) as stream:
        yield stream


@pytest.fixture
def site(topics, tiny_moderator):
    """The desk in this process, where it starts at once. `decisions(n)` waits for n records."""
    site, settings = Site(), topics.loaded(reviewers=TOKENS)
    site.queue = queue = ReviewQueue.connect(settings)
    site.outbox = Outbox.connect(settings, queue)
    site.desk = Desk(queue, site.outbox, tiny_moderator)

    def decisions(count):
        def arrived():
            site.outbox.send_decisions()
            distinct = {one["decision_id"]: one for one in list(topics.seen["decisions"])}
            return len(distinct) >= count and sorted(distinct.values(), key=itemgetter("time"))

        return topics.until(arrived)

    site.decisions = decisions
    app = build_app(site.desk, Access(settings.reviewers, queue.script))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off"))
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    site.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    yield site
    server.should_exit = server.force_exit = True
    thread.join()


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("TIDEGATE_TEST_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("no chromium on PATH or in TIDEGATE_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
