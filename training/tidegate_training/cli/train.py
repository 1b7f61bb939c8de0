"""`tidegate train`."""

from pathlib import Path
from typing import Annotated

import typer

from tidegate.cli import options
from tidegate.errors import TidegateError
from tidegate_training.cli import require_extra


def train(
    source: Annotated[
        Path, typer.Argument(help="A recipe (.toml), or a file of labelled comments.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="The model folder to add a version to.  [default: model_repository/NAME]"
        ),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="Where a recipe's files are.  [default: beside it]")
    ] = None,
    work: Annotated[
        Path | None, typer.Option(help="Checkpoints; a rerun resumes.  [default: runs/NAME]")
    ] = None,
    start_from: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Continue from a served model.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help="A file's label column; repeatable.  [default: every column of 0 and 1]"),
    ] = None,
    text_column: options.Text = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a file: a Hugging Face name or folder.")
    ] = None,
) -> None:
    """Train, calibrate and export a model."""
    require_extra()
    import transformers

    from tidegate.toml_file import load_toml
    from tidegate_training.file_recipe import recipe_for_file
    from tidegate_training.recipe import Recipe
    from tidegate_training.train import Folders
    from tidegate_training.train import train as run

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    if source.suffix.lower() == ".toml":
        if label or text_column or encoder:
            raise TidegateError("a recipe states its own labels, columns and encoder")
        recipe = load_toml(source, Recipe)
        recipe = recipe.model_copy(update={"start_from": start_from or recipe.start_from})
    else:
        recipe = recipe_for_file(source, label or [], text_column, encoder, start_from)
        data = None
    folders = Folders(
        recipe=source.parent,
        data=data or source.parent,
        work=work or Path("runs", recipe.name),
        out=out or Path("model_repository", recipe.name),
    )
    version = run(recipe, folders)
    print(f"Wrote {version}. Use it with --model {version.parent}")
