"""Request bodies, answers and refusals. Each API's clients expect errors in their own shape."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel, ValidationError

from tidegate.errors import BadRecordError
from tidegate.records import Record, parse_record, to_json
from tidegate.toml_file import describe

MODERATE_PATH = "/v1/moderate"
OPENAI_PATH = "/v1/moderations"
ANALYZE_PATH = "/v1alpha1/comments:analyze"
DISCOVERY_PATH = "/$discovery/rest"

_GOOGLE_STATUSES = {
    400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 405: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE",
}  # fmt: skip
_OPENAI_TYPES = {429: "rate_limit_error", 500: "server_error", 503: "server_error"}


class RefusalError(Exception):
    """Ends a request with this status. The message never quotes a comment or a key."""

    def __init__(
        self,
        status: int,
        message: str,
        code: str | None = None,
        *,
        details: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.details = dict(details or {})
        self.headers = {"Retry-After": "1"} if status in (429, 503) else {}
        self.headers |= headers or {}

    def response(self, path: str) -> Response:
        status, body = self.status, {"detail": str(self)}
        if path.startswith(("/v1alpha1/", DISCOVERY_PATH)):
            return self._as_google()
        if path == OPENAI_PATH:
            status = 400 if status == 422 else status
            kind = _OPENAI_TYPES.get(status, "invalid_request_error")
            error = {"message": str(self), "type": kind, "param": None, "code": self.code}
            return answer({"error": error}, status, self.headers)
        return answer(body, status, self.headers)

    def _as_google(self) -> Response:
        """Google answers 403 for a missing key, and 400 for a wrong one or any bad request."""
        status = self.status if self.status in _GOOGLE_STATUSES else HTTPStatus.BAD_REQUEST.value
        if self.code == "missing_api_key":
            status = 403
        error: Record = {"code": status, "message": str(self), "status": _GOOGLE_STATUSES[status]}
        if self.code == "invalid_api_key":
            kind = "type.googleapis.com/google.rpc.ErrorInfo"
            error["details"] = [{"@type": kind, "reason": "API_KEY_INVALID"}]
        elif status == 400:
            kind = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
            code = "COMMENT_TOO_LONG" if self.status == 413 else self.code or "INVALID_REQUEST"
            error["details"] = [{"@type": kind, "errorType": code, **self.details}]
        return answer({"error": error}, status, self.headers)


def answer(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(body), status, headers, "application/json")


def body_text(request: Request) -> str:
    """The body that the guard read, whatever type it claims: `curl -d` calls JSON a form."""
    try:
        text: str = request.state.body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RefusalError(400, f"byte {error.start} of the body is not UTF-8") from None
    return text


def json_object(text: str) -> Record:
    try:
        return parse_record(text)
    except BadRecordError as error:
        raise RefusalError(400, f"cannot read the body: {error}") from None


def validated[Body: BaseModel](shape: type[Body], record: Record) -> Body:
    try:
        return shape.model_validate(record)
    except ValidationError as error:
        raise RefusalError(422, describe(error)[:500]) from None
