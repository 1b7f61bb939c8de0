"""Reads an `AnalyzeComment` request as leniently as Google's servers do."""

from typing import Annotated, Any, Literal

import pyjson5
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from tidegate.records import Record
from tidegate.service.messages import RefusalError, json_object, validated
from tidegate.service.perspective.attributes import ATTRIBUTES, plain_name

MAX_COMMENT_BYTES = 20_480


class _Message(BaseModel):
    """Keys may be camelCase or snake_case, and a null stands for a key that is left out."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, stated: Any) -> Any:
        if isinstance(stated, dict):
            return {key: value for key, value in stated.items() if value is not None}
        return {} if stated is None else stated


class TextEntry(_Message):
    text: str = ""
    type: Literal["TEXT_TYPE_UNSPECIFIED", "PLAIN_TEXT", "HTML"] = "PLAIN_TEXT"


class AttributeParameters(_Message):
    score_type: Literal["SCORE_TYPE_UNSPECIFIED", "PROBABILITY"] = "PROBABILITY"
    score_threshold: float = 0


class AnalyzeRequest(_Message):
    """Other keys, such as `doNotStore`, `sessionId` and `context`, change nothing."""

    comment: TextEntry = TextEntry()
    requested_attributes: dict[str, AttributeParameters] = {}
    languages: Annotated[
        list[str],
        Field(max_length=100),
        BeforeValidator(lambda stated: [stated] if isinstance(stated, str) else stated),
    ] = []
    span_annotations: bool = False
    drop_unsupported_attributes: bool = False
    client_token: str = ""
    community_id: str = ""


def read_request(body: str) -> AnalyzeRequest:
    """Raises `RefusalError`, with Perspective's own type of error."""
    record = _lenient_object(body)
    for key in ("requestedAttributes", "requested_attributes"):
        for name in record[key] if isinstance(record.get(key), dict) else ():
            if plain_name(name) not in ATTRIBUTES:
                raise RefusalError(400, f"Unknown requested attribute: {name[:100]}")
    request = validated(AnalyzeRequest, record)
    text = request.comment.text
    if not text.strip():
        raise RefusalError(400, "Comment must be non-empty.", "COMMENT_EMPTY")
    if (size := len(text.encode("utf-8", "surrogatepass"))) > MAX_COMMENT_BYTES:
        message = f"Comment text too long: {size} bytes, over the limit of {MAX_COMMENT_BYTES}."
        raise RefusalError(400, message, "COMMENT_TOO_LONG")
    if not request.requested_attributes:
        raise RefusalError(400, "Missing requested_attributes.", "NO_REQUESTED_ATTRIBUTES")
    return request


def _lenient_object(body: str) -> Record:
    """Perspective's own `curl` example leaves its keys unquoted."""
    try:
        return json_object(body)
    except RefusalError as refusal:
        try:
            record = pyjson5.decode(body)
        except pyjson5.Json5Exception, ValueError:
            raise refusal from None
        if not isinstance(record, dict):
            raise
        return record
