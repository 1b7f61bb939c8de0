"""A record on its way to Kafka, and what is sent when its topic has no room for it."""

import json
from dataclasses import replace
from typing import NamedTuple

import structlog

from tidegate.errors import BadRecordError, OutageError
from tidegate.kafka.dead_letter import DeadLetter
from tidegate.records import to_json

log = structlog.get_logger()


class Outgoing(NamedTuple):
    topic: str
    key: bytes
    value: bytes

    @classmethod
    def of(cls, topic: str, key: str, record: object) -> Outgoing:
        return cls(topic, key.encode("utf-8", "replace"), to_json(record))


def smaller_output(output: Outgoing, dead_letters: str | None) -> Outgoing | None:
    """The next thing to try for a verdict, decision, alert or dead letter that is too large.

    Kept fields become null, the largest first, so that a poster cannot escape a flag by making
    them large. Then the output gives way to a dead letter, or to nothing where there is no topic
    for those. Raises `OutageError` if even a bare dead letter has no room.
    """
    record = json.loads(output.value)
    origin, fields = record.get("origin") or {}, record.get("fields") or {}
    if sizes := {path: len(to_json(value)) for path, value in fields.items() if value is not None}:
        largest = max(sizes, key=sizes.__getitem__)
        log.warning("left out a large kept field", field=largest, to=output.topic, origin=origin)
        fields[largest] = None
        return output._replace(value=to_json(record))
    if output.topic == dead_letters:
        if record["id"] is None:
            raise OutageError("its max.message.bytes is too small for a dead letter; raise it")
        return Outgoing.of(output.topic, "too_large", vars(replace(DeadLetter(**record), id=None)))
    log.error("an output is too large for its topic", to=output.topic, origin=origin)
    if dead_letters is None:
        return None
    problem = BadRecordError("too_large", f"its record is over the size limit of {output.topic}")
    letter = DeadLetter.of(problem, origin, record.get("id"))
    return Outgoing(dead_letters, output.key, to_json(vars(letter)))
