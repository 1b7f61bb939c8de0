"""Options that several commands share. None means that the flag was not given."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidegate.errors import TidegateError

if TYPE_CHECKING:
    from tidegate.settings import Settings


def _text(about: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=about, metavar=metavar, show_default=False)


Config = Annotated[
    Path | None,
    typer.Option("--config", "-c", envvar="TIDEGATE_CONFIG", metavar="FILE", help="TOML settings."),
]
Model = Annotated[str | None, _text("A name or folder.  [default: multi]", "MODEL", "--model")]
Policy = Annotated[Path | None, _text("Thresholds and rules, over the model's.", "FILE")]
Device = Annotated[str | None, _text("auto, cpu or cuda, without Triton.", "NAME")]
Triton = Annotated[str | None, _text("Score on this Triton server (gRPC).", "HOST:PORT")]
Brokers = Annotated[str | None, _text("Kafka's bootstrap servers.", "HOST:PORT")]
Redis = Annotated[str | None, _text("The review queue's server.", "URL")]
Topic = Annotated[str | None, _text("The topic of comments.  [default: comments]", "NAME")]
Kafka = Annotated[
    list[str] | None, _text("A librdkafka setting; repeatable.", "KEY=VALUE", "--kafka", "-X")
]
Text = Annotated[str | None, _text("Where the text is.", "PATH", "--text-column", "--text-field")]
Id = Annotated[
    str | None,
    _text("Where the id is, or a template: {a}/{b.c}.", "PATH", "--id-column", "--id-field"),
]
Keep = Annotated[list[str] | None, _text("A column or field to pass through; repeatable.", "PATH")]
Format = Annotated[
    str | None,
    _text("csv, tsv, jsonl, json, parquet, xlsx or txt.  [default: by name]", "NAME", "--format"),
]
CommentsAt = Annotated[str | None, _text("Which list of a JSON file holds the comments.", "PATH")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="For text with no byte-order mark.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def load_settings(
    config: Path | None,
    *,
    kafka: list[str] | None = None,
    topic: str | None = None,
    text: str | None = None,
    id: str | None = None,
    keep: list[str] | None = None,
    **flags: Any,
) -> Settings:
    from tidegate import logs
    from tidegate.settings import Settings

    if not all("=" in pair for pair in kafka or []):
        raise TidegateError("--kafka takes KEY=VALUE")
    settings = Settings.load(
        config,
        kafka=dict(pair.split("=", 1) for pair in kafka or []),
        topics={"comments": topic},
        mapping={"text": text, "id": id, "keep": keep or None},
        **flags,
    )
    logs.configure(settings.log_level)
    return settings
