"""Tidegate: scores comments for several kinds of abuse, and says what to do with each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidegate.comment import Comment
    from tidegate.errors import TidegateError
    from tidegate.moderator import Moderator
    from tidegate.policy import Policy
    from tidegate.verdict import Verdict

__all__ = ["Comment", "Moderator", "Policy", "TidegateError", "Verdict"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `tidegate --help` loads no numerical library.
    if name not in __all__:
        raise AttributeError(name)
    module = "errors" if name == "TidegateError" else name.lower()
    return getattr(import_module(f"tidegate.{module}"), name)
