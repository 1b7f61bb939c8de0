"""`tidegate compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.cli import options
from tidegate_training.cli import require_extra

if TYPE_CHECKING:
    from tidegate_training.reports.compare import Comparison, Side

_CHANGES_SHOWN = 15
_SIDE = "A model, a policy (.toml), or MODEL+POLICY."


def compare(
    a: Annotated[str, typer.Argument(help=_SIDE)],
    b: Annotated[str, typer.Argument(help=_SIDE)],
    file: Annotated[Path, typer.Argument(help="Comments, with label columns or without.")],
    as_json: options.Json = False,
    text_column: options.Text = None,
    id_column: options.Id = None,
    encoding: options.Encoding = "utf-8",
    comments_at: options.CommentsAt = None,
    model: options.Model = None,
    config: options.Config = None,
) -> None:
    """Show which verdicts change between two models or policies."""
    require_extra()
    from tidegate.files.archive import Archive
    from tidegate.files.readers.rows import ReadOptions
    from tidegate.moderator import Moderator
    from tidegate_training.reports.compare import Comparison
    from tidegate_training.reports.scored_file import Classes, LabelledFile, Scores

    settings = options.load_settings(config, text=text_column, id=id_column, model=model)

    def moderator(side: str) -> Moderator:
        has_policy = side.lower().endswith(".toml")
        chosen, _, policy = side.rpartition("+") if has_policy else (side, "", "")
        return Moderator(chosen or settings.model, policy=policy, device=settings.device)

    with moderator(a) as first, moderator(b) as second:
        reading = ReadOptions(encoding=encoding, comments_at=comments_at)
        archive = Archive([file], settings.mapping, reading)
        labels = list(dict.fromkeys(first.labels + second.labels))
        comments = LabelledFile.read(archive, labels, Classes.of(first.model.manifest))
        one, other = (
            (f"{side.model.id}, policy {side.policy.id}", Scores.of(side, comments.comments))
            for side in (first, second)
        )
    comparison = Comparison.of(comments, one, other)
    if as_json:
        print(json.dumps(asdict(comparison)))
    else:
        _show(comparison, {comment.id: comment.text for comment in comments.comments})


def _show(comparison: Comparison, texts: dict[str, str]) -> None:
    from rich.table import Column, Table

    from tidegate.cli.display import console, inert

    out = console()
    a, b = _figures(comparison.a), _figures(comparison.b)
    table = Table("", f"A: {comparison.a.name}", f"B: {comparison.b.name}", box=None)
    for name in a | b:
        table.add_row(name, str(a.get(name) or "-"), str(b.get(name) or "-"))
    out.print(table)
    load = comparison.b.actions["review"] - comparison.a.actions["review"]
    out.print(f"\nReview load: {load:+,} ({load / comparison.comments:+.1%} of comments)")
    out.print(f"{len(comparison.changed):,} of {comparison.comments:,} verdicts change")
    for move, count in comparison.moves.items():
        out.print(f"  {move}: {count:,}")
    if comparison.changed:
        changes = Table(
            "id", "A", "B", Column("comment", ratio=1, no_wrap=True), box=None, expand=True
        )
        for change in comparison.changed[:_CHANGES_SHOWN]:
            changes.add_row(
                inert(change["id"], 20), change["a"], change["b"], inert(texts[change["id"]])
            )
        out.print("", changes)
    if len(comparison.changed) > _CHANGES_SHOWN:
        out.print("--json lists them all.")


def _figures(side: Side) -> dict[str, object]:
    figures: dict[str, object] = {action: f"{count:,}" for action, count in side.actions.items()}
    figures["review share"] = side.review_share
    if side.outcomes:
        figures |= {name.replace("_", " "): value for name, value in vars(side.outcomes).items()}
    return figures | {f"ROC-AUC {label}": f"{area:.3f}" for label, area in side.roc_auc.items()}
