"""The commands that join `tidegate` through entry points. They import little until they run."""

from importlib.util import find_spec
from pathlib import Path

from tidegate.errors import TidegateError

_EXTRA = ["accelerate", "lime", "matplotlib", "sklearn", "transformers", "xgboost"]


def require_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise TidegateError(
            "this command needs the train extra: `pip install '.[train]'` in a clone"
        )


def require_free(path: Path | None, suffix: str, *, overwrite: bool) -> None:
    """Checked before the work, so that neither it nor an existing file is lost."""
    if path is None:
        return
    if path.suffix.lower() != suffix:
        raise TidegateError(f"{path} must end in {suffix}")
    if path.exists() and not overwrite:
        raise TidegateError(f"{path} exists; choose another name or give --overwrite")
    if not path.parent.is_dir():
        raise TidegateError(f"there is no folder {path.parent}")
