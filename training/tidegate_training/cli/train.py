"""`tidegate train` and `tidegate export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.cli import options
from tidegate.errors import TidegateError
from tidegate_training.cli import require_extra

if TYPE_CHECKING:
    from tidegate_training.data.dataset import Folders
    from tidegate_training.recipe import Recipe

Out = Annotated[
    Path | None,
    typer.Option(help="The model folder to add a version to.  [default: model_repository/NAME]"),
]
Data = Annotated[
    Path | None, typer.Option(help="Where a recipe's files are.  [default: beside it]")
]
Work = Annotated[
    Path | None,
    typer.Option(help="Checkpoints and reports; a rerun resumes.  [default: runs/NAME]"),
]


def train(
    source: Annotated[
        Path, typer.Argument(help="A recipe (.toml), or a file of labelled comments.")
    ],
    out: Out = None,
    data: Data = None,
    work: Work = None,
    start_from: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Continue from a served model.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help="A file's label column; repeatable.  [default: every column of 0 and 1]"),
    ] = None,
    class_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A file's column that names each row's class."),
    ] = None,
    harmless: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that is not abuse.")
    ] = None,
    text_column: options.Text = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a file: a Hugging Face name or folder.")
    ] = None,
) -> None:
    """Train, calibrate and export a model."""
    require_extra()
    from tidegate.model.folder import ModelFolder
    from tidegate_training.file_recipe import Columns, recipe_for_file
    from tidegate_training.recipe import load_recipe

    columns = Columns(text_column, tuple(label or ()), class_column, harmless)
    if source.suffix.lower() == ".toml":
        if encoder or columns != Columns():
            raise TidegateError("a recipe states its own labels, columns and encoder")
        recipe = load_recipe(source)
        recipe = recipe.model_copy(update={"start_from": start_from or recipe.start_from})
    else:
        recipe, data = recipe_for_file(source, columns, encoder, start_from), None
    # Named before the run, since --out may add a version to the same folder.
    parent = ModelFolder.find(start_from).path if start_from else None
    version = _run(recipe, _folders(recipe, source, data, work, out), fit_hybrid=True)
    if version and parent and source.suffix.lower() != ".toml":
        from tidegate_training.reports.learned import rows_right

        before, after = (rows_right(model, source, text_column) for model in (parent, version))
        print(
            f"Of {len(after):,} given rows it gets {after.sum():,} right; {before.sum():,} before."
        )


def export(
    recipe: Annotated[Path, typer.Argument(help="The recipe of a finished or stopped run.")],
    out: Out = None,
    data: Data = None,
    work: Work = None,
    weights: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Calibrate this model's networks instead."),
    ] = None,
) -> None:
    """Make a model from a run's latest checkpoint, without fitting the hybrid any further."""
    require_extra()
    from tidegate.model.folder import ModelFolder
    from tidegate_training.export.finish import recalibrate
    from tidegate_training.recipe import load_recipe

    stated = load_recipe(recipe)
    folders = _folders(stated, recipe, data, work, out)
    if weights:
        _announce(recalibrate(ModelFolder.find(weights), stated, folders))
    else:
        _run(stated, folders, fit_hybrid=False)


def _folders(
    recipe: Recipe, source: Path, data: Path | None, work: Path | None, out: Path | None
) -> Folders:
    from tidegate_training.data.dataset import Folders

    return Folders(
        recipe=source.parent,
        data=data or source.parent,
        work=work or Path("runs", recipe.name),
        out=out or Path("model_repository", recipe.name),
    )


def _run(recipe: Recipe, folders: Folders, fit_hybrid: bool) -> Path | None:
    import transformers

    from tidegate_training.experiment import Experiment

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    experiment = Experiment(recipe, folders, fit_hybrid=fit_hybrid)
    if version := experiment.run():
        if experiment.results:
            print(f"{experiment.table()}\nThe table and a report are in {folders.work}")
        _announce(version)
    return version


def _announce(version: Path) -> None:
    print(f"Wrote {version}. Use it with --model {version.parent}")
