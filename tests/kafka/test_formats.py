"""Records that confluent-kafka's serializers wrote, read through a registry on loopback."""

import io
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from fastavro import schemaless_writer
from google.protobuf import descriptor_pool, text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given
from hypothesis import strategies as st

from tests.servers.kafka_broker import self_signed
from tests.servers.kafka_messages import Message, avro_record
from tests.servers.kafka_registry import SchemaRegistry
from tidegate.comment import Comment
from tidegate.demo.servers import free_port
from tidegate.errors import OutageError, TidegateError
from tidegate.kafka.dead_letter import DeadLetter
from tidegate.kafka.messages import MessageReader
from tidegate.records import to_json
from tidegate.settings import Settings
from tidegate.stream.intake import Intake
from tidegate.stream.mapping_guard import MappingGuard
from tidegate.stream.partition import Partition

TEXT = "Grüße, unspeakable 🍵"
USER_PROTO = """name: "user.proto" package: "forum" syntax: "proto3"
message_type { name: "User" field { name: "user_name" number: 1 type: TYPE_STRING } }"""
POST_PROTO = """name: "post.proto" package: "forum" syntax: "proto3"
dependency: ["user.proto", "google/protobuf/timestamp.proto"]
enum_type { name: "Op" value { name: "CREATE" number: 0 } value { name: "DELETE" number: 1 } }
message_type { name: "Like" }
message_type { name: "Events" nested_type { name: "Post"
  field { name: "id" number: 1 type: TYPE_INT64 }
  field { name: "text" number: 2 type: TYPE_STRING }
  field { name: "user" number: 3 type: TYPE_MESSAGE type_name: ".forum.User" }
  field { name: "op" number: 4 type: TYPE_ENUM type_name: ".forum.Op" }
  field { name: "at" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "raw" number: 6 type: TYPE_BYTES }
  field { name: "tags" number: 7 type: TYPE_STRING label: LABEL_REPEATED }
} }"""


def post_class():
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for source in (USER_PROTO, POST_PROTO):
        file = text_format.Parse(source, FileDescriptorProto())
        pool.AddSerializedFile(file.SerializeToString())
    return GetMessageClass(pool.FindMessageTypeByName("forum.Events.Post"))


def written(serializer, value):
    context = SerializationContext("comments", MessageField.VALUE, [])
    return Message(serializer(value, context), context.headers)


def avro(client, conf=None):
    user = Schema(json.dumps(avro_record("User", user_name="string")), "AVRO")
    client.register_schema("user", user)
    post = json.dumps(avro_record("Post", id="long", text=["null", "string"], user="User"))
    schema = Schema(post, "AVRO", [SchemaReference("User", "user", 1)])
    value = {"id": 2**60, "text": TEXT, "user": {"user_name": "u"}}
    return written(AvroSerializer(client, schema, conf=conf), value)


def protobuf(client, conf=None):
    post = post_class()
    value = post(id=2**60, text=TEXT, user={"user_name": "u"})
    return written(ProtobufSerializer(post, client, conf), value)


def json_schema(client, conf=None):
    value = {"id": 2**60, "text": TEXT, "user": {"user_name": "u"}}
    return written(JSONSerializer('{"title": "Post", "type": "object"}', client, conf=conf), value)


FORMATS = [avro, protobuf, json_schema]


def reader(url, mapping=None, **options):
    settings = {"schema_registry": {"url": url} | options, "mapping": mapping or {}}
    return MessageReader(Settings.model_validate(settings))


@pytest.fixture
def client(registry):
    return SchemaRegistryClient({"url": registry.url})


@pytest.mark.parametrize("conf", [None, {"schema.id.serializer": header_schema_id_serializer}])
@pytest.mark.parametrize("write", FORMATS)
def test_each_format_gives_the_same_comment_with_its_id_in_the_value_or_a_header(
    registry, client, write, conf
):
    comment = reader(registry.url, {"author": "user.user_name"}).read(write(client, conf))
    assert (comment.id, comment.text, comment.author) == (str(2**60), TEXT, "u")


def test_one_topic_may_mix_formats_and_plain_json(registry, client):
    messages = [Message({"text": TEXT}), *(write(client) for write in FORMATS)]
    assert [comment.text for comment in map(reader(registry.url).read, messages)] == [TEXT] * 4


def test_avros_own_types_are_kept_as_json(registry, client):
    kinds = {
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2},
        "ratio": "double",
        "digest": "bytes",
    }
    serializer = AvroSerializer(client, json.dumps(avro_record("Post", text="bytes", **kinds)))
    value = {"at": datetime(2026, 1, 2, tzinfo=UTC), "price": Decimal("1.50"), "digest": b"\xff"}
    message = written(serializer, value | {"text": TEXT.encode(), "ratio": float("nan")})
    comment = reader(registry.url, {"keep": list(kinds)}).read(message)
    assert comment.text == TEXT
    assert json.loads(to_json(comment.fields)) == {
        "at": "2026-01-02T00:00:00+00:00",
        "price": "1.50",
        "ratio": None,
        "digest": "/w==",
    }


def test_protobufs_defaults_are_values_and_its_enums_are_names(registry, client):
    post = post_class()
    serializer = ProtobufSerializer(post, client)
    mapping = {"only": {"op": "CREATE"}, "keep": ["user", "at", "raw", "tags"]}
    read = reader(registry.url, mapping).read
    comment = read(written(serializer, post(at={"seconds": 60}, raw=b"tea", tags=["a"])))
    assert (comment.id, comment.text) == ("0", "")
    assert list(comment.fields.values()) == [None, "1970-01-01T00:01:00Z", "tea", ["a"]]
    assert read(written(serializer, post(op=1))) == "filtered"


@pytest.mark.parametrize("conf", [None, {"schema.id.serializer": header_schema_id_serializer}])
def test_without_a_registry_the_dead_letter_names_the_setting(client, conf):
    letter = reader(None).read(avro(client, conf))
    assert letter.cause == "no_registry" and "schema_registry.url" in letter.detail


@pytest.mark.parametrize("path", ["/schemas/", "/subjects/"])
@pytest.mark.parametrize("write", [avro, protobuf])
def test_a_failing_registry_is_an_outage_until_the_schema_and_its_imports_are_known(
    registry, client, write, path
):
    message, read = write(client), reader(registry.url).read
    registry.fails_on = path
    with pytest.raises(OutageError, match="HTTP 503"):
        read(message)
    registry.fails_on = None
    assert read(message).text == TEXT
    registry.fails_on = ""
    assert read(message).text == TEXT


def test_a_closed_port_and_a_wrong_path_are_outages(registry, client):
    for url in (f"http://user:a@secret@127.0.0.1:{free_port()}", f"{registry.url}/wrong"):
        with pytest.raises(OutageError, match=r"registry at http://127\.0\.0\.1") as error:
            reader(url).read(avro(client))
        assert "secret" not in str(error.value)


def test_an_unknown_schema_is_a_dead_letter_and_is_not_asked_for_each_time(registry):
    read = reader(registry.url).read
    assert {read(Message(b"\0\xff\0\0\7junk")).cause for _ in range(200)} == {"unknown_schema"}
    assert registry.requests < 10


def test_a_schema_that_reaches_the_registry_a_moment_late_is_used(registry, client):
    message, schemas = avro(client), registry.schemas
    registry.schemas = []
    threading.Timer(0.3, setattr, [registry, "schemas", schemas]).start()
    assert reader(registry.url).read(message).text == TEXT


def test_the_wait_for_a_late_schema_comes_once_a_minute(registry, monkeypatch):
    waits = []
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, sleep=waits.append)
    monkeypatch.setattr("tidegate.kafka.registry.time", clock)
    read, junk = reader(registry.url).read, Message(b"\0\xff\0\0\7junk")
    for _ in range(10):
        read(junk)
        clock.now += 11
    assert waits == [1, 1]
    read = reader(f"{registry.url}/wrong").read
    for _ in range(5):
        with pytest.raises(OutageError):
            read(junk)
    assert waits == [1, 1, 1]


def test_junk_with_many_schema_ids_ends_its_batch_early_and_verifies_the_registry_once(registry):
    partition, guard = Partition(0), MappingGuard(Settings.model_validate({}))
    partition.fetched += [(Message(b"\0" + n.to_bytes(4) + b"junk"), 1) for n in range(1, 5000)]
    intake = Intake(reader(registry.url), guard, 5000, lambda *_: None)
    letters = intake.next_batch(partition).events + intake.next_batch(partition).events
    assert {letter.cause for letter in letters} == {"unknown_schema"} and partition.fetched
    assert registry.requests == len(letters) + 2


def test_a_damaged_record_is_a_dead_letter_that_does_not_quote_it(registry, client):
    read = reader(registry.url).read
    values = [write(client).value() for write in FORMATS]
    assert {read(Message(value[:-9])).cause for value in values} == {"not_decodable", "not_json"}

    @given(st.sampled_from(values), st.integers(5, 60), st.binary(max_size=12))
    def damaged(value, at, junk):
        event = read(Message(value[:at] + junk + value[at + len(junk) :]))
        assert isinstance(event, Comment) or "unspeakable" not in event.detail

    damaged()


def test_endless_nesting_is_a_dead_letter(registry, client):
    schema = Schema(json.dumps(avro_record("Post", parent=["null", "Post"])), "AVRO")
    frame = b"\0" + client.register_schema("post", schema).to_bytes(4)
    assert reader(registry.url).read(Message(frame + b"\2" * 150_000 + b"\0")).cause == "too_deep"


def test_a_record_of_countless_parts_is_a_dead_letter_but_a_long_text_is_read(registry, client):
    schema = avro_record("Post", text="string", tags={"type": "array", "items": "string"})
    as_avro, post = AvroSerializer(client, json.dumps(schema)), post_class()
    as_protobuf, read = ProtobufSerializer(post, client), reader(registry.url).read
    for write in (partial(written, as_avro), lambda value: written(as_protobuf, post(**value))):
        assert read(write({"text": "", "tags": [""] * 250_000})).cause == "too_large"
        assert len(read(write({"text": "x" * 10**6, "tags": []})).text) == 10**6


def avro_with_field(client, kind, written_as, value):
    """A comment whose field `odd` has the type `kind`, and the bytes of a value of another type."""
    schema = Schema(json.dumps(avro_record("Post", text="string", odd=kind)), "AVRO")
    body = io.BytesIO()
    as_written = avro_record("Post", text="string", odd=written_as)
    schemaless_writer(body, as_written, {"text": TEXT, "odd": value})
    return b"\0" + client.register_schema("post", schema).to_bytes(4) + body.getvalue()


@pytest.mark.parametrize("items", ["null", avro_record("Empty")])
@pytest.mark.parametrize("count", [250_000, 2**33])
def test_countless_items_of_no_bytes_are_refused_before_they_are_made(
    registry, client, items, count
):
    value = avro_with_field(client, {"type": "array", "items": items}, "long", count) + b"\0"
    assert reader(registry.url).read(Message(value)).cause == "not_decodable"


@pytest.mark.parametrize(
    ("kind", "value", "kept"),
    [
        ({"type": "long", "logicalType": "timestamp-millis"}, 2**63 - 1, 2**63 - 1),
        ({"type": "long", "logicalType": "timestamp-micros"}, -(2**63), -(2**63)),
        ({"type": "int", "logicalType": "date"}, 2**31 - 1, 2**31 - 1),
        ({"type": "string", "logicalType": "uuid"}, "none", "none"),
        ({"type": "bytes", "logicalType": "decimal", "precision": 9}, b"\1" * 50_000, None),
    ],
    ids=["infinity", "minus infinity", "date", "uuid", "decimal"],
)
def test_an_impossible_avro_value_does_not_cost_the_comment(registry, client, kind, value, kept):
    message = Message(avro_with_field(client, kind, kind["type"], value))
    comment = reader(registry.url, {"keep": ["odd"]}).read(message)
    assert (comment.text, comment.fields) == (TEXT, {"odd": kept})


def test_a_registry_behind_tls_and_a_password(tmp_path):
    ca_file, keystore = self_signed(tmp_path)
    with SchemaRegistry("user:a-secret", keystore) as registry:
        access = {"basic.auth.user.info": "user:a-secret", "ssl.ca.location": str(ca_file)}
        message = avro(SchemaRegistryClient({"url": registry.url} | access))
        right = {"username": "user", "password": "a-secret", "ca_file": ca_file}
        assert reader(registry.url, **right).read(message).text == TEXT
        in_url = registry.url.replace("//", "//user:a-secret@")
        assert reader(in_url, ca_file=ca_file).read(message).text == TEXT
        for wrong, words in [({"password": "b-secret"}, "401"), ({"ca_file": None}, "certificate")]:
            with pytest.raises(OutageError, match=words) as error:
                reader(registry.url, **right | wrong).read(message)
            assert "secret" not in str(error.value)


def test_a_url_without_a_scheme_is_refused():
    with pytest.raises(TidegateError, match="schema_registry: url must start with http"):
        Settings.load(schema_registry={"url": "registry:8081"})


def test_a_dead_letter_from_a_later_release_can_be_read():
    letter = vars(reader(None).read(Message(b"{")))
    assert vars(DeadLetter(**letter, added_later=1)) == letter
