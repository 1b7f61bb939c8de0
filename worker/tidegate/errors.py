"""Failures that a user can act on. Their messages never hold comment text or a secret."""


class TidegateError(Exception):
    """Says in one line what was wrong, where, and what to do."""


class OutageError(TidegateError):
    """A server cannot do its work for now; the same request may succeed later."""


class ScoringError(TidegateError):
    """The model raised on a batch, perhaps because of another request's row."""


class BadRecordError(TidegateError):
    """One record cannot become a comment. Its neighbours are unaffected."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause
