"""`tidegate thresholds`."""

from pathlib import Path
from typing import Annotated

import typer

from tidegate.cli import options
from tidegate.errors import TidegateError
from tidegate_training.cli import require_extra, require_free


def thresholds(
    file: Annotated[Path, typer.Argument(help="Comments, with a 0 or 1 column for some labels.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The policy to write; the plot goes beside it.")
    ] = Path("policy.toml"),
    review_share: Annotated[
        float, typer.Option(min=0, max=1, help="The share of comments that people can review.")
    ] = 0.03,
    precision: Annotated[
        float, typer.Option(min=0, max=1, help="The share of flags that must be right.")
    ] = 0.9,
    traffic: Annotated[
        Path | None,
        typer.Option(help="Ordinary comments to measure the budget on, if FILE is not typical."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the policy file.")
    ] = False,
    text_column: options.Text = None,
    encoding: options.Encoding = "utf-8",
    comments_at: options.CommentsAt = None,
    model: options.Model = None,
    policy: options.Policy = None,
    triton: options.Triton = None,
    config: options.Config = None,
) -> None:
    """Find the thresholds that catch most within a review budget. Exits with 1 if it is unmet."""
    require_extra()
    import tomli_w
    from rich.table import Table

    from tidegate.cli.display import console
    from tidegate.files.archive import Archive
    from tidegate.files.readers.rows import ReadOptions
    from tidegate.moderator import Moderator
    from tidegate_training.reports.outcomes import Outcomes, share
    from tidegate_training.reports.plots import plot_thresholds
    from tidegate_training.reports.scored_file import Classes, LabelledFile, Scores
    from tidegate_training.reports.thresholds import FEWEST_ROWS, Request, choose

    require_free(output, ".toml", overwrite=overwrite)
    settings = options.load_settings(
        config, text=text_column, model=model, policy=policy, triton=triton
    )

    def read(path: Path, labels: list[str], classes: Classes | None = None) -> LabelledFile:
        reading = ReadOptions(encoding=encoding, comments_at=comments_at)
        archive = Archive([path], settings.mapping, reading)
        return LabelledFile.read(archive, labels, classes)

    with Moderator.from_settings(settings) as moderator:
        labelled = read(file, moderator.labels, Classes.of(moderator.model.manifest))
        if not any((truth == 1).any() for truth in labelled.truth.values()):
            raise TidegateError(
                f"{file} marks no comment with any of {', '.join(moderator.labels)}"
            )
        scores = Scores.of(moderator, labelled.comments)
        typical = Scores.of(moderator, read(traffic, []).comments) if traffic else scores
    request = Request(review_share, precision, moderator.model.manifest.screen_ceiling)
    choice = choose(moderator.policy, labelled, scores, typical, request)
    output.write_text(tomli_w.dumps(choice.policy.to_dict()), "utf-8")
    plot_thresholds(output.with_suffix(".png"), choice.policy, labelled, scores)

    table = Table("label", "review", "flag", "flags right", "caught", "missed", box=None)

    def add(name: str, review: str, flag: str, found: Outcomes) -> None:
        shares = (found.flag_precision, found.caught, found.missed)
        table.add_row(name, review, flag, *(str(value or "-") for value in shares))

    for label, truth in labelled.truth.items():
        limits, score = choice.policy.labels[label], scores.by_label[label]
        found = Outcomes.of(truth, score >= limits.flag, score >= limits.review)
        review, flag = ("never" if t > 1 else f"{t:g}" for t in (limits.review, limits.flag))
        add(label, review, flag, found)
    add("any", "", "", Outcomes.of(labelled.abusive(), *scores.under(choice.policy)))
    out = console()
    out.print(table)
    out.print(f"\nIn review: {share(typical.under(choice.policy)[1])}. Intervals are 95%.")
    out.print(f"Wrote {output} and {output.with_suffix('.png')}.", soft_wrap=True)
    if choice.kept:
        why = f"under {FEWEST_ROWS} rows of either class, or switched off"
        out.print(f"Kept as they were ({why}): {', '.join(choice.kept)}.", soft_wrap=True)
    if labelled.is_review_export:
        out.print("A review export holds mostly unsure comments, so these shares describe those.")
        out.print("" if traffic else "Give --traffic to measure the budget on ordinary comments.")
    for fault in choice.unmet:
        out.print(f"Cannot be met: {fault}.", soft_wrap=True)
    raise typer.Exit(1 if choice.unmet else 0)
