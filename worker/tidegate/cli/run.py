"""`tidegate run`."""

import signal
import threading
from typing import Annotated

import typer

from tidegate.cli import options


def run(
    brokers: options.Brokers = None,
    redis: options.Redis = None,
    triton: options.Triton = None,
    topic: options.Topic = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="The consumer group.  [default: tidegate]")
    ] = None,
    text_field: options.Text = None,
    id_field: options.Id = None,
    keep: options.Keep = None,
    model: options.Model = None,
    policy: options.Policy = None,
    device: options.Device = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Own group, own verdicts topic; no flags, no queue.")
    ] = False,
    metrics: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /metrics, /healthz and /readyz.")
    ] = None,
    kafka: options.Kafka = None,
    config: options.Config = None,
) -> None:
    """Score a Kafka topic until stopped."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    from tidegate.stream.service import run_worker

    settings = options.load_settings(
        config, brokers=brokers, redis=redis, triton=triton, topic=topic, group=group,
        text=text_field, id=id_field, keep=keep, model=model, policy=policy, device=device,
        shadow=shadow or None, metrics=metrics, kafka=kafka,
    )  # fmt: skip
    run_worker(settings, stop)
