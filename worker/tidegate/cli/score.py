"""`tidegate score`."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.cli import options
from tidegate.errors import TidegateError

if TYPE_CHECKING:
    from tidegate.backfill.scoring import Scored, Totals
    from tidegate.files.archive import Archive
    from tidegate.files.writers import Layout
    from tidegate.moderator import Moderator


def score(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Files or folders; - is standard input.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .jsonl, .csv or .parquet file; a rerun resumes it."),
    ] = None,
    text: Annotated[list[str] | None, typer.Option(help="Score this comment; repeatable.")] = None,
    to: Annotated[
        str | None, typer.Option(metavar="NAME", help="On standard output: jsonl, csv or table.")
    ] = None,
    text_column: options.Text = None,
    id_column: options.Id = None,
    keep: options.Keep = None,
    comments_at: options.CommentsAt = None,
    format: options.Format = None,
    encoding: options.Encoding = "utf-8",
    shard: Annotated[str, typer.Option(metavar="I/N", help="Every Nth row, from row I.")] = "0/1",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a finished output.")
    ] = False,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard an unfinished output.")
    ] = False,
    model: options.Model = None,
    policy: options.Policy = None,
    triton: options.Triton = None,
    device: options.Device = None,
    config: options.Config = None,
) -> None:
    """Score files of comments. Exits with 1 if some row could not be read."""
    from tidegate.cli.display import console, show_totals
    from tidegate.files.archive import Archive, Shard
    from tidegate.files.readers.rows import ReadOptions
    from tidegate.files.writers import Layout
    from tidegate.moderator import Moderator

    if bool(files) == bool(text) or (text and output):
        raise TidegateError("give files (- for standard input), or else --text without --output")
    kind = _output_kind(output, to)
    settings = options.load_settings(
        config, model=model, policy=policy, triton=triton, device=device,
        text=text_column, id=id_column, keep=keep,
    )  # fmt: skip
    reading = ReadOptions(format=format, encoding=encoding, comments_at=comments_at)
    archive = Archive(files or [], settings.mapping, reading, Shard.parse(shard))
    with Moderator.from_settings(settings) as moderator:
        if settings.policy:
            from tidegate.policy_history import keep_locally

            keep_locally(moderator.policy)
        layout = Layout(kind, moderator.labels, settings.mapping.keep)
        if output:
            totals = _to_file(archive, moderator, layout, output, overwrite, restart)
        else:
            totals = _to_standard_output(archive, text, moderator, layout)
    if not text:
        show_totals(totals, console(stderr=True))
    raise typer.Exit(1 if totals.actions["error"] else 0)


def _output_kind(output: Path | None, to: str | None) -> str:
    from tidegate.files.writers import output_format

    if output:
        return output_format(output)
    if to not in (None, "jsonl", "csv", "table"):
        raise TidegateError("--to is jsonl, csv or table")
    return to or ("table" if sys.stdout.isatty() else "jsonl")


def _scored(archive: Archive, moderator: Moderator, skip: int = 0) -> Iterator[list[Scored]]:
    """Chunks of results. Rows from a pipe do not wait for later ones to fill a chunk."""
    from tidegate.backfill.scoring import score_entries
    from tidegate.files.bursts import bursts

    entries = archive.entries(skip)
    for burst in [entries] if archive.is_rereadable else bursts(entries):
        yield from score_entries(moderator, burst)


def _to_file(
    archive: Archive,
    moderator: Moderator,
    layout: Layout,
    path: Path,
    overwrite: bool,
    restart: bool,
) -> Totals:
    from tidegate.backfill.checkpoint import describe_job
    from tidegate.backfill.output_file import OutputFile
    from tidegate.cli.display import progress

    out = OutputFile(path, layout, describe_job(archive, moderator))
    with closing(out.open(archive, overwrite=overwrite, restart=restart)):
        if done := out.totals.actions.total():
            print(f"Going on after {done:,} rows.", file=sys.stderr)
        try:
            with progress(archive) as advance:
                for chunk in [] if out.is_finished else _scored(archive, moderator, done):
                    out.write([result.row for result in chunk])
                    advance(len(chunk))
            out.finish()
        except OSError as error:
            raise TidegateError(
                f"cannot write {path}: {error.strerror}; the same command goes on from here"
            ) from None
    return out.totals


def _to_standard_output(
    archive: Archive, texts: list[str] | None, moderator: Moderator, layout: Layout
) -> Totals:
    from tidegate.backfill.scoring import Totals, score_entries
    from tidegate.cli.display import console, progress, verdict_table
    from tidegate.comment import Comment
    from tidegate.files.archive import Entry

    typed = [Entry(str(n), {}, {}, Comment(str(n), text)) for n, text in enumerate(texts or [], 1)]
    totals = Totals()
    try:
        with progress(archive, shown=not sys.stdout.isatty()) as advance:
            sys.stdout.buffer.write(layout.header())
            for chunk in score_entries(moderator, typed) if typed else _scored(archive, moderator):
                rows = [result.row for result in chunk]
                if layout.kind == "table":
                    console().print(verdict_table(chunk, header=not totals.actions))
                else:
                    sys.stdout.buffer.write(layout.encode(rows))
                    sys.stdout.buffer.flush()
                totals.add(rows)
                advance(len(chunk))
    except BrokenPipeError:
        # `| head` has seen enough. Leave at once, before Python tries to flush again.
        os._exit(0)
    return totals
