"""A measurement and its tags as the name of one sensor, such as `cpu,cpu=cpu0,host=a`, and back."""

import re
from collections.abc import Mapping

COMMA, EQUALS = re.compile(r"(?<!\\),"), re.compile(r"(?<!\\)=")  # with no backslash before them


def sensor_name(measurement: str, tags: Mapping[str, str]) -> str:
    """Only what would be ambiguous is escaped. An empty tag is left out, since line protocol cannot hold it."""
    parts = [measurement.replace(",", r"\,")]
    for key, value in sorted(tags.items()):
        if value:
            parts.append(key.replace(",", r"\,").replace("=", r"\=") + "=" + value.replace(",", r"\,"))
    return ",".join(parts)


def tags_of(sensor: str) -> tuple[str, dict[str, str]]:
    measurement, *parts = (part.replace(r"\,", ",") for part in COMMA.split(sensor))
    pairs = [EQUALS.split(part, maxsplit=1) for part in parts]
    return measurement, {pair[0].replace(r"\=", "="): pair[1] for pair in pairs if len(pair) == 2 and all(pair)}
