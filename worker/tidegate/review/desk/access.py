"""Who is asking. Sessions are signed with the reviewer's token, so removing it ends them."""

import hashlib
import hmac
import time
from collections.abc import Mapping

from pydantic import SecretStr

from tidegate.errors import TidegateError

SESSION_SECONDS = 12 * 3600


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Access:
    def __init__(self, reviewers: Mapping[str, SecretStr]) -> None:
        self._tokens = {name: token.get_secret_value() for name, token in reviewers.items()}
        if not self._tokens:
            raise TidegateError(
                "the desk has no reviewers; add one with `tidegate review token NAME`"
            )
        if len(set(self._tokens.values())) < len(self._tokens):
            raise TidegateError("two reviewers share a token; give each their own")

    def by_token(self, token: str) -> str | None:
        return next((name for name, own in self._tokens.items() if same(token, own)), None)

    def open_session(self, reviewer: str) -> str:
        claim = f"{reviewer.encode().hex()}.{int(time.time()) + SESSION_SECONDS}"
        return f"{claim}.{self._sign(reviewer, claim)}"

    def by_session(self, session: str) -> str | None:
        claim, _, signature = session.rpartition(".")
        name, _, ends = claim.partition(".")
        for reviewer in self._tokens:
            if reviewer.encode().hex() == name and same(signature, self._sign(reviewer, claim)):
                return reviewer if int(ends) > time.time() else None
        return None

    def form_token(self, reviewer: str, session: str) -> str:
        """Proves that a form came from this session's page."""
        return self._sign(reviewer, f"form {session}")

    def _sign(self, reviewer: str, message: str) -> str:
        key = self._tokens[reviewer].encode()
        return hmac.new(key, message.encode(errors="replace"), hashlib.sha256).hexdigest()
