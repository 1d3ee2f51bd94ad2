"""Rejected messages as messages for the dead-letter topic."""

import logging

from statecast.config import Config
from statecast.formats.input.decoded import Rejection
from statecast.kafka.client import Batch, Outgoing
from statecast.logs import Throttle
from statecast.ordering.messages import as_json
from statecast.recovery.ordered import ordered_topic

logger = logging.getLogger(__name__)

_SCHEMA_ID_BYTES = 64


class DeadLetters:
    """`room` is how many bytes of key and value the topic takes in one message."""

    def __init__(self, config: Config, room: int, need_keys: bool) -> None:
        self._topic, self._room, self._need_keys = config.dead_letter_topic, room, need_keys
        self._ordered, self._throttle = ordered_topic(config), Throttle(logger)

    def publish(self, batch: Batch, rejections: list[Rejection]) -> Outgoing:
        keys, values, headers = zip(*(self._letter(batch, rejection) for rejection in rejections), strict=True)
        return Outgoing(self._topic, None, keys, values, headers)

    def _letter(self, batch: Batch, rejection: Rejection) -> tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]:
        place, reason, detail = rejection
        key, value, offset = batch.keys[place], batch.values[place], batch.offsets[place]
        if batch.source.topic == self._ordered:
            value = as_json(key, value)
        self._throttle.warning(reason, "dead letter at %s offset %d: %s", batch.source, offset, detail)
        facts = {"reason": reason, "detail": detail, **batch.source._asdict(), "offset": offset}
        if key is None and self._need_keys:
            key, facts["key_added"] = f"{batch.source}@{offset}".encode(), "true"
        if len(key or b"") + len(value or b"") > self._room:  # or the broker would refuse it, again and again
            facts["truncated_from"] = len(value or b"")
            key, value = key and key[: self._room // 8], value and value[: self._room - self._room // 8]
        headers = [(name, str(fact).encode(errors="replace")) for name, fact in facts.items()]
        # Without these the bytes could not be read again.
        headers += [(name, own[:_SCHEMA_ID_BYTES]) for name, own in batch.schema_ids.get(offset, {}).items()]
        return key, value, headers
