"""The logical types of Kafka Connect and Avro that a time or a value may have."""

from collections.abc import Callable

from statecast.formats.input.values import Instant

_MAX_DECIMAL_BYTES, _MAX_SCALE = 64, 200


def instants(nanoseconds: int, *, is_local: bool = False) -> Callable[[object], object]:
    """Reads counts of a unit. Anything else stays as it is, to be judged only if it is used."""
    return lambda count: (
        Instant(count * nanoseconds // 1000, is_local) if type(count) is int and count.bit_length() <= 64 else count
    )


dates = instants(86_400 * 10**9, is_local=True)


def decimal(unscaled: bytes, scale: object) -> float | bytes:
    if type(scale) is not int or abs(scale) > _MAX_SCALE or not 0 < len(unscaled) <= _MAX_DECIMAL_BYTES:
        return unscaled
    number = int.from_bytes(unscaled, signed=True)
    try:
        return number / 10**scale if scale >= 0 else float(number * 10**-scale)
    except OverflowError:
        return unscaled
