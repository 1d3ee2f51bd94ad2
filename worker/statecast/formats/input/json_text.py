"""Parsing JSON within a limit of depth."""

import json
import re
from codecs import BOM_UTF8
from itertools import accumulate
from typing import Any

import msgspec

from statecast.formats.input.decoded import Unreadable

_NOT_BRACKETS = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)++', re.DOTALL)
_LEVELS = {byte: 1 if byte in b"[{" else -1 for byte in b"[]{}"}


class JsonText:
    """`kind` is the type to decode to, and `expected` says it in words."""

    def __init__(self, kind: Any, expected: str, max_depth: int) -> None:
        self._kind, self._expected, self._max_depth = kind, expected, max_depth
        self._decode = msgspec.json.Decoder(kind).decode

    def parse(self, payload: bytes) -> Any:
        payload = payload.removeprefix(BOM_UTF8)  # which producers on .NET often write
        if payload.count(b"{") + payload.count(b"[") > self._max_depth and _depth(payload) > self._max_depth:
            raise Unreadable("too_deep", f"nested deeper than limits.max_depth, {self._max_depth}")
        try:
            try:
                return self._decode(payload)
            except msgspec.DecodeError:
                if b"NaN" not in payload:
                    raise
                # Not JSON, but it is what Python's json module writes for a missing reading.
                return msgspec.convert(json.loads(payload.decode()), self._kind)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise Unreadable("malformed", f"not {self._expected}: {str(error)[:160]}") from None


def _depth(payload: bytes) -> int:
    return max(accumulate(map(_LEVELS.__getitem__, _NOT_BRACKETS.sub(b"", payload))), default=0)
