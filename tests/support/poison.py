"""Bugs that only certain messages meet, planted in a worker: one before any state changes, and one after."""

from statecast.formats.input.json_columns import JsonColumnsDecoder
from statecast.formats.output.json import JsonEncoder

STAGES = ("fails-in-decoding", "fails-in-encoding")


def message(stage, passenger):
    """It also holds the `passenger`, a good reading, which must leave no trace in its series."""
    return b"[%s,%s]" % (passenger.encode(), passenger._replace(sensor=stage).encode())


def plant(patch=setattr):
    decode, encode = JsonColumnsDecoder.decode, JsonEncoder.encode

    def decode_or_fail(decoder, batch, max_readings):
        if any(STAGES[0].encode() in value for value in batch.values if value):
            raise ZeroDivisionError("a planted bug")
        return decode(decoder, batch, max_readings)

    def encode_or_fail(encoder, prefixes, forecasts):
        if any(STAGES[1].encode() in prefix for prefix in prefixes):
            raise ZeroDivisionError("a planted bug")
        return encode(encoder, prefixes, forecasts)

    patch(JsonColumnsDecoder, "decode", decode_or_fail)
    patch(JsonEncoder, "encode", encode_or_fail)
