"""Telling the format of a topic's messages, and opening those that are read by paths."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from statecast.config import Config
from statecast.discovery.choices import Choices, Remarks, flag
from statecast.discovery.sample import Stretch
from statecast.formats import registry_for
from statecast.formats.input import connect
from statecast.formats.input.decoded import Unreadable, shown
from statecast.formats.input.json import unframed
from statecast.formats.input.json_text import JsonText
from statecast.formats.input.messagewise import Message
from statecast.formats.input.paths import text_key
from statecast.formats.line_protocol import parse_lines
from statecast.kafka.client import VALUE_SCHEMA_ID
from statecast_models.core.errors import InputError

T = TypeVar("T")

TITLES = {
    "json": "JSON",
    "influx": "Influx line protocol",
    "telegraf": "Telegraf's JSON",
    "senml": "SenML",
    "connect": "Kafka Connect's JSON",
    "avro": "Avro",
}
WITH_PATHS = "json", "connect", "avro"
MAX_DEPTH = 64

_TRIED, _MAX_LOOKUPS = 1_000, 50
_JSON = JsonText(Any, "JSON", MAX_DEPTH)
_SENML = {"bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "t", "ut", "v", "vb", "vs", "vd", "vlo", "s"}
_STRANGERS = {
    "compressed with gzip by their sender": re.compile(rb"\x1f\x8b"),
    "Avro container files": re.compile(rb"Obj\x01"),
    "XML": re.compile(rb"\s*<"),
    "lines of JSON, where a message must be one document": re.compile(rb"\{.*\}\r?\n\{"),
    "broken JSON": re.compile(rb"\s*[{\[][\s\"'{\d]"),
    "plain text, such as CSV": re.compile(rb"[^\0-\x08\x0e-\x1f]*\Z"),
    "binary, such as Protobuf, MessagePack or CBOR": re.compile(b""),
}


class Document(NamedTuple):
    content: Any
    key: object  # None if it has none
    timestamp: int


def spaced(items: Sequence[T], most: int) -> list[T]:
    """From all over, and at no fixed stride, which could fall on one sensor each time."""
    if len(items) <= most:
        return list(items)
    return [items[int((i + i * 0.618034 % 1) * len(items) / most)] for i in range(most)]


def messages_of(stretch: Stretch) -> list[Message]:
    return [
        Message(value, key, timestamp, batch.schema_ids.get(offset), batch.source.topic)
        for batch in stretch
        for offset, timestamp, key, value in zip(batch.offsets, batch.timestamps, batch.keys, batch.values, strict=True)
        if value
    ]


def choose_format(messages: list[Message], choices: Choices, remarks: Remarks) -> str:
    tried = spaced(messages, _TRIED)
    formats = Counter(map(_format_of, tried))
    known = Counter({name: times for name, times in formats.items() if name in TITLES})
    if choices.format:
        return choices.format
    if known.total() <= len(tried) / 20:
        kind = formats.most_common(1)[0][0]
        example = next(one.value for one in tried if _format_of(one) == kind)
        raise InputError(
            f"the messages of {choices.topic} are in no known format: they seem to be {kind}, as in {shown(example)}."
            f" If they are one of {', '.join(TITLES)}, give --format; otherwise convert them to one of those first"
        )
    (best, _), *others = known.most_common()
    for other, times in others:
        if times >= len(tried) / 20:
            remarks.warnings.append(
                f"{times / len(tried):.0%} of the messages are {TITLES[other]}, not {TITLES[best]}. A worker reads one"
                f" format: for those, write a second config with {flag('format', other)}."
            )
    return best


def documents_of(messages: list[Message], format: str, config: Config) -> Iterator[Document]:
    """Of the messages that can be opened. If none can, it raises the first one's `Unreadable`."""
    read_value: Callable[[Message], Any] = _json_value
    read_key: Callable[[Message], object] = text_key
    avro = None
    if format == "connect":
        read_value, read_key = lambda one: connect.opened(_JSON.parse(one.value)), partial(connect.read_key, _JSON)
    elif format == "avro":
        registry = registry_for(config)
        from statecast.formats.input.avro import AvroReader

        avro = AvroReader(registry, MAX_DEPTH)
        read_value, read_key = avro.value_of, avro.key_of
    failure, is_any_open = None, False
    for message in messages:
        key = None
        with suppress(Unreadable):
            key = read_key(message) if message.key else None
        try:
            content = read_value(message)
        except Unreadable as error:
            failure = failure or error
        else:
            is_any_open = True
            yield Document(content, key, message.timestamp)
        if avro and avro.lookups > _MAX_LOOKUPS:
            break
    if failure and not is_any_open:
        raise failure


def _json_value(message: Message) -> Any:
    return _JSON.parse(unframed(message.value))


def _format_of(message: Message) -> str:
    """Or else words for what it seems to be."""
    with suppress(Unreadable):
        if type(content := _json_value(message)) is not str or re.fullmatch(r"[-+.\deE]+|[{[].*", content, re.S):
            return _dialect(content)
    if VALUE_SCHEMA_ID in (message.schema_ids or ()) or (message.value.startswith(b"\0\0") and len(message.value) > 5):
        return "avro"
    with suppress(Unreadable):
        if list(parse_lines(message.value)):
            return "influx"
    return next(name for name, look in _STRANGERS.items() if look.match(message.value))


def _dialect(content: Any) -> str:
    if type(content) is dict and content.keys() == {"schema", "payload"} and type(content["schema"]) is not str:
        return "connect"
    items = content.get("metrics", [content]) if type(content) is dict else content
    if type(items) is not list or not items or not all(type(item) is dict for item in items):
        return "json"
    if all(map(_is_metric, items)):
        return "telegraf"
    labels = {label for item in items for label in item}
    is_pack = items is content and (labels <= _SENML or "bn" in labels) and not labels.isdisjoint(("bn", "n"))
    return "senml" if is_pack and all(type(item.get("t", 0)) in (int, float) for item in items) else "json"


def _is_metric(item: dict[str, Any]) -> bool:
    tags = item.get("tags", {})
    return (
        item.keys() <= {"name", "fields", "tags", "timestamp"}
        and (type(item.get("name")), type(item.get("fields")), type(tags)) == (str, dict, dict)
        and all(type(tag) is str for tag in tags.values())
    )
