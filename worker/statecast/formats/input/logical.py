"""The logical types of Kafka Connect and Avro that a time or a value may have."""

from collections.abc import Callable

from statecast.formats.input.values import Instant, TimeOfDay

_MAX_DECIMAL_BYTES, _MAX_SCALE = 64, 200


def instants(nanoseconds: int, *, is_local: bool = False) -> Callable[[object], object]:
    """Reads counts of a unit. Anything else stays as it is, to be judged only if it is used."""
    return lambda count: (
        Instant(count * nanoseconds // 1000, is_local) if type(count) is int and count.bit_length() <= 64 else count
    )


dates = instants(86_400 * 10**9, is_local=True)


def times_of_day(count: object) -> object:
    return TimeOfDay(count) if type(count) is int else count


# By the name that a schema of Kafka Connect gives them, in JSON or in Avro.
CONNECT_TIMES: dict[str, Callable[[object], object]] = {
    "org.apache.kafka.connect.data.Timestamp": instants(10**6),
    "org.apache.kafka.connect.data.Date": dates,
    "org.apache.kafka.connect.data.Time": times_of_day,
    "io.debezium.time.Date": dates,
    "io.debezium.time.Timestamp": instants(10**6),
    "io.debezium.time.MicroTimestamp": instants(10**3),
    "io.debezium.time.NanoTimestamp": instants(1),
    "io.debezium.time.Year": times_of_day,  # no more an instant than they are
    **{f"io.debezium.time.{unit}Time": times_of_day for unit in ("", "Micro", "Nano")},
}
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"  # a struct of a `scale` and the unscaled `value`


def decimal(unscaled: bytes, scale: object) -> float | bytes:
    if type(scale) is not int or abs(scale) > _MAX_SCALE or not 0 < len(unscaled) <= _MAX_DECIMAL_BYTES:
        return unscaled
    number = int.from_bytes(unscaled, signed=True)
    try:
        return number / 10**scale if scale >= 0 else float(number * 10**-scale)
    except OverflowError:
        return unscaled
