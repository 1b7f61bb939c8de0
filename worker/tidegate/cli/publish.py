"""`tidegate publish`."""

from pathlib import Path
from typing import Annotated

import typer

from tidegate.cli import options


def publish(
    files: Annotated[list[Path], typer.Argument(help="Files or folders; - is standard input.")],
    brokers: options.Brokers = None,
    topic: options.Topic = None,
    text_column: options.Text = None,
    id_column: options.Id = None,
    keep: options.Keep = None,
    format: options.Format = None,
    encoding: options.Encoding = "utf-8",
    comments_at: options.CommentsAt = None,
    kafka: options.Kafka = None,
    config: options.Config = None,
) -> None:
    """Put files of comments on a topic. Exits with 1 if some row could not be read."""
    from tidegate.backfill import publish as publishing
    from tidegate.backfill.scoring import Totals
    from tidegate.cli.display import console, progress, show_totals
    from tidegate.files.archive import Archive
    from tidegate.files.readers.rows import ReadOptions
    from tidegate.kafka.clients import Kafka
    from tidegate.kafka.sender import Sender

    # A worker with these settings expects records in its mapping's shape, not in the default one.
    unchanged = bool(options.load_settings(config).mapping.model_dump(exclude_defaults=True))
    settings = options.load_settings(
        config, brokers=brokers, topic=topic, kafka=kafka, text=text_column, id=id_column, keep=keep
    )
    reading = ReadOptions(format=format, encoding=encoding, comments_at=comments_at)
    archive = Archive(files, settings.mapping, reading)
    cluster = Kafka(settings)
    sender = Sender(cluster)
    cluster.require_topics(sender.producer, [settings.topics.comments])
    totals = Totals()
    records = publishing.records_for(
        archive.entries(),
        settings.topics.comments,
        totals,
        unchanged=unchanged,
        limit=cluster.largest_record,
    )
    with progress(archive) as advance:
        for count in publishing.publish(sender, records, totals):
            advance(count)
    show_totals(totals, console(stderr=True))
    raise typer.Exit(1 if totals.actions["error"] else 0)
