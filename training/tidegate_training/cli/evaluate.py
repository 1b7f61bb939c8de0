"""`tidegate evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from tidegate.cli import options
from tidegate.errors import TidegateError
from tidegate_training.cli import require_extra, require_free


def evaluate(
    file: Annotated[Path, typer.Argument(help="Comments, with a column for each label.")],
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a report with curves.")
    ] = None,
    mislabelled: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write a CSV of labels that the model is sure are wrong."
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace those files.")] = False,
    as_json: options.Json = False,
    class_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Names each row's class.  [default: as in training]"),
    ] = None,
    text_column: options.Text = None,
    id_column: options.Id = None,
    encoding: options.Encoding = "utf-8",
    comments_at: options.CommentsAt = None,
    model: options.Model = None,
    device: options.Device = None,
    triton: options.Triton = None,
    config: options.Config = None,
) -> None:
    """Measure a model on labelled comments."""
    require_extra()
    require_free(html, ".html", overwrite=overwrite)
    require_free(mislabelled, ".csv", overwrite=overwrite)
    if mislabelled and mislabelled.exists() and mislabelled.samefile(file):
        raise TidegateError(f"{file} is the input; give --mislabelled another name")
    import numpy as np

    from tidegate.files.archive import Archive
    from tidegate.files.readers.rows import ReadOptions
    from tidegate.files.writers import csv_lines
    from tidegate.moderator import Moderator
    from tidegate_training.reports.evaluation import Evaluation
    from tidegate_training.reports.scored_file import Classes, LabelledFile

    settings = options.load_settings(
        config, text=text_column, id=id_column, model=model, device=device, triton=triton
    )
    with Moderator.from_settings(settings) as moderator:
        reading = ReadOptions(encoding=encoding, comments_at=comments_at)
        archive = Archive([file], settings.mapping, reading)
        classes = Classes.of(moderator.model.manifest, class_column)
        labelled = LabelledFile.read(archive, moderator.labels, classes)
        missing = [label for label in moderator.labels if label not in labelled.truth]
        if not labelled.truth or (missing and moderator.model.manifest.training["harmless"]):
            other = ", or --class-column" if moderator.model.manifest.training["harmless"] else ""
            raise TidegateError(f"{file} needs label columns ({', '.join(missing)}){other}")
        unknown = np.full(len(labelled.comments), np.nan)
        truth = np.column_stack([labelled.truth.get(label, unknown) for label in moderator.labels])
        evaluation = Evaluation.of(moderator, labelled.comments, truth)
    if html:
        from tidegate_training.reports.curves import evaluation_page

        html.write_bytes(evaluation_page(evaluation, file.name))
    if mislabelled:
        mislabelled.write_bytes(csv_lines(evaluation.mislabelled(labelled.comments)))
    if as_json:
        print(json.dumps(evaluation.figures))
    else:
        _show(evaluation.figures)


def _show(figures: dict[str, Any]) -> None:
    from rich.table import Column, Table

    from tidegate.cli.display import console, inert
    from tidegate_training.reports.metrics import HEADINGS

    rows = [*figures["labels"].items(), ("macro", figures["macro"]), ("micro", figures["micro"])]
    headings = ["acc.", "Hamm.", "prec.", "recall", "F1", "MCC", "kappa", "AUC", "AP", "ECE"]
    table = Table(Column("", overflow="fold"), *headings, box=None, padding=(0, 1, 0, 0))
    for label, own in rows:
        table.add_row(inert(label), *("-" if own[k] is None else f"{own[k]:.3f}" for k in HEADINGS))
    out = console()
    out.print(table)
    right = f"{figures['exact_match']:.2%} of {figures['rows']:,} rows have every label right"
    out.print(
        f"\n{figures['model']}: {right}; {figures['not_wholly_read']:,} were not wholly read."
    )
    scoring, fitting = figures["prediction_seconds"], figures["training_seconds"]
    out.print(f"Scoring took {scoring:.1f} s, and fitting {fitting:,.0f} s.")
