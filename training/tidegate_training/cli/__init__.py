"""The commands that join `tidegate` through entry points. They import little until they run."""

from importlib.util import find_spec

from tidegate.errors import TidegateError


def require_extra() -> None:
    if not all(map(find_spec, ("matplotlib", "sklearn", "tomli_w", "transformers"))):
        raise TidegateError(
            "this command needs the train extra: `pip install '.[train]'` in a clone"
        )
