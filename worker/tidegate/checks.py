"""What `tidegate check` tests. Each check returns what it found, or raises what to fix."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial

from tidegate.comment import Comment
from tidegate.errors import TidegateError
from tidegate.kafka.clients import Kafka, NotAllowedError
from tidegate.kafka.dead_letter import DeadLetter
from tidegate.kafka.messages import MessageReader
from tidegate.kafka.permissions import permissions
from tidegate.kafka.scan import scan
from tidegate.moderator import Moderator
from tidegate.review.durability import durability
from tidegate.review.queue import ReviewQueue
from tidegate.settings import Settings

_RECORDS_TRIED = 50


def checks(settings: Settings) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "model", partial(_model, settings)
    if settings.schema_registry.url:
        yield "schema registry", partial(_registry, settings)
    yield "kafka", partial(_kafka, settings)
    if not settings.shadow:
        yield "redis", partial(_redis, settings)


def _model(settings: Settings) -> str:
    with Moderator.from_settings(settings) as moderator:
        where = f"on Triton at {settings.triton}" if settings.triton else "in this process"
        return f"{moderator.model.id} passes its probes {where}; policy {moderator.policy.id}"


def _registry(settings: Settings) -> str:
    registry = MessageReader(settings).registry
    assert registry
    return f"{registry.verify()} answers"


def _kafka(settings: Settings) -> str:
    kafka, comments = Kafka(settings), settings.topics.comments
    group = settings.group + ("-shadow" if settings.shadow else "")
    needed = {comments: "Read"} | dict.fromkeys(_output_topics(settings), "Write")
    missing = _missing_topics(kafka, group, needed)
    present = {topic: operation for topic, operation in needed.items() if topic not in missing}
    allowed = permissions(kafka, group, present) if present else {}
    faults = [f"create the topics {', '.join(missing)}"] if missing else []
    if denied := [permission for permission, answer in allowed.items() if answer is False]:
        faults.append(f"allow this user {', '.join(denied)}")
    found = ""
    if comments in present and f"Read on topic {comments}" not in denied:
        try:
            found = _mapping(settings, kafka, group)
        except TidegateError as error:
            faults.append(str(error))
    if faults:
        raise TidegateError("; ".join(faults))
    if unsaid := [permission for permission, answer in allowed.items() if answer is None]:
        return f"all topics exist; {found}; the brokers do not confirm {', '.join(unsaid)}"
    return f"all topics exist, and this user may use them; {found}"


def _output_topics(settings: Settings) -> list[str]:
    topics = settings.topics
    if settings.shadow:
        return [f"{topics.verdicts}-shadow"]
    alerts = [topics.alerts] if settings.mapping.raises_alerts else []
    return [topics.verdicts, topics.flags, topics.decisions, topics.dead_letters, *alerts]


def _missing_topics(kafka: Kafka, group: str, topics: Iterable[str]) -> list[str]:
    missing = []
    # A consumer's asking creates no topic.
    with closing(kafka.consumer(group)) as consumer:
        for topic in topics:
            with suppress(NotAllowedError):  # It is named among the permissions.
                if not kafka.partitions(consumer, topic):
                    missing.append(topic)
    return missing


def _mapping(settings: Settings, kafka: Kafka, group: str) -> str:
    topic = settings.topics.comments
    messages = scan(kafka, group, topic, last=_RECORDS_TRIED)
    events = list(map(MessageReader(settings).read, messages))
    if not events:
        return f"{topic} is empty, so the field mapping was not tried"
    good = sum(isinstance(event, Comment) for event in events)
    faults = Counter(event.detail for event in events if isinstance(event, DeadLetter))
    summary = f"{good} of the last {len(events)} records are comments"
    if faults.total() > good or not good:
        fault = faults.most_common(1)[0][0] if faults else "the rest are filtered out"
        advice = "" if "schema_registry" in fault else "; correct [mapping]"
        raise TidegateError(f"{summary}: {fault}{advice}")
    return f"{summary}, {faults.total()} would be dead letters"


def _redis(settings: Settings) -> str:
    queue = ReviewQueue.connect(settings)
    return f"{queue.stats().pending:,} pending; {durability(queue.server)}"
