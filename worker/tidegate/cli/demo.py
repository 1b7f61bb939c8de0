"""`tidegate demo`."""

import json
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.cli import options

if TYPE_CHECKING:
    from tidegate.files.archive import Archive
    from tidegate.moderator import Moderator
    from tidegate.settings import Settings

_SAMPLE = Path(__file__).parents[1] / "demo" / "comments.jsonl"
_ROWS_SHOWN = 30


def demo(
    file: Annotated[
        Path | None, typer.Argument(help="Your comments, in place of the sample.")
    ] = None,
    desk: Annotated[
        bool, typer.Option("--desk", help="Then open the desk, to review and type comments.")
    ] = False,
    text_column: options.Text = None,
    id_column: options.Id = None,
    format: options.Format = None,
    encoding: options.Encoding = "utf-8",
    model: options.Model = None,
    policy: options.Policy = None,
) -> None:
    """Stream comments through the real worker, on a throwaway Kafka and Redis."""
    import secrets

    from tidegate import logs
    from tidegate.demo.servers import mock_kafka, redis_server
    from tidegate.files.archive import Archive
    from tidegate.files.readers.rows import ReadOptions
    from tidegate.mapping import RecordMapping
    from tidegate.moderator import Moderator
    from tidegate.settings import DEFAULT_MODEL, Settings

    logs.configure("error")
    mapping = RecordMapping(text=text_column, id=id_column)
    archive = Archive([file or _SAMPLE], mapping, ReadOptions(format=format, encoding=encoding))
    token = secrets.token_urlsafe(24)
    with (
        redis_server() as redis,
        mock_kafka() as brokers,
        Moderator(model or DEFAULT_MODEL, policy=policy) as moderator,
    ):
        # Not from the environment, whose variables may name production servers.
        stated = {"brokers": brokers, "redis": redis, "reviewers": {"demo": token}}
        settings = Settings.model_validate(stated | {"review": {"flags": desk}})
        with _worker(settings, moderator) as check_worker:
            failed = _stream(archive, settings, moderator, check_worker)
            if desk:
                _serve(settings, moderator, token)
    raise typer.Exit(1 if failed else 0)


def _serve(settings: Settings, moderator: Moderator, token: str) -> None:
    from tidegate.demo.posting import Poster
    from tidegate.demo.servers import free_port
    from tidegate.review.desk.server import serve_desk

    port, poster = free_port(), Poster(settings)
    print(f"\nReview desk: http://127.0.0.1:{port}/#{token}  (Ctrl-C ends it)", flush=True)
    serve_desk(settings, moderator, "127.0.0.1", port, poster.post)


def _stream(
    archive: Archive,
    settings: Settings,
    moderator: Moderator,
    check_worker: Callable[[], None],
) -> int:
    """Shows the verdicts and totals, and returns how many rows got none."""
    from tidegate.backfill.publish import records_for
    from tidegate.backfill.scoring import Scored, Totals
    from tidegate.cli.display import console, progress, show_totals, verdict_table
    from tidegate.demo.round_trip import round_trip, wait_until_committed
    from tidegate.kafka.clients import Kafka
    from tidegate.review.queue import ReviewQueue

    out = console()
    out.print(
        f"Kafka (mock cluster) at {settings.brokers}, Redis, and the model {moderator.model.id}\n"
    )
    cluster = Kafka(settings)
    totals = Totals()
    records = records_for(
        archive.entries(),
        settings.topics.comments,
        totals,
        unchanged=False,
        limit=cluster.largest_record,
    )
    shown: dict[int, Scored] = {}
    with progress(archive) as advance:
        for number, record, answer in round_trip(settings, records, check_worker):
            if "action" not in answer:
                answer |= {"action": "error", "error": answer["detail"], "origin": {}}
                answer |= {"id": record.key.decode(), "labels": [], "reasons": [answer["cause"]]}
            totals.add([answer])
            if number < _ROWS_SHOWN:
                shown[number] = Scored(answer, json.loads(record.value)["text"])
            advance(1)
    out.print(verdict_table([shown[number] for number in sorted(shown)]))
    if (more := totals.actions.pop("published", 0) - len(shown)) > 0:
        out.print(f"... and {more:,} more")
    out.print()
    show_totals(totals, out)
    # The worker queues a review just after it writes the verdict, and commits after that.
    wait_until_committed(settings, check_worker)
    out.print(f"\n{ReviewQueue.connect(settings).stats().pending:,} waiting in the review queue")
    return totals.actions["error"]


@contextmanager
def _worker(settings: Settings, moderator: Moderator) -> Iterator[Callable[[], None]]:
    """Yields a function that raises what the worker failed with, if it has."""
    from tidegate.kafka.clients import Kafka
    from tidegate.stream.service import run_worker

    cluster = Kafka(settings)
    cluster.require_topics(cluster.producer(), [settings.topics.comments])
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_worker, settings, stop, moderator)
        try:
            yield lambda: running.result() if running.done() else None
        finally:
            stop.set()
        running.result()
