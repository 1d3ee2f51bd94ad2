"""What a series keeps for its inputs, after the statistics of its model. Stored states hold these as they are."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from statecast_models.core.arrays import Records

HOURS = 193  # in a ring: a week and a day back, and this hour
HINGES, GROUPS, EXTRAS = 6, 7, 6  # see `features`
FEATURES = HINGES * GROUPS + EXTRAS
NOW, QUICK, SLOW = range(3)  # an input as it is, and two of its running means
STEP, DAYS, WEEKS = range(3)  # what a lesson compares

# All zeros is a series that has seen nothing.
TARGET = np.dtype(
    [
        ("count", "<f8"),
        ("time", "<i8"),  # of the last step
        ("hour", "<i8"),  # the latest in the rings
        ("reading", "<f8"),
        ("mean", "<f8"),
        ("variance", "<f8"),
        ("lessons", "<f8", 3),  # how many there have been of each sort
        ("noise", "<f8", 3),  # the mean square of what the inputs left unexplained in them
        ("miss", "<f8"),  # of the last hourly lesson
        ("echo", "<f8", 2),  # the mean of a miss times itself, and times the one before
        ("level", "<f8"),  # of the rest
        ("profile", "<f8", (3, 24)),  # of the rest, on working days, Saturdays and Sundays
        ("passes", "u1", (3, 24)),
        ("ring", "<f8", HOURS),  # the first reading of each hour
    ]
)
# Of one input, or of the holidays.
RESPONSE = np.dtype(
    [
        ("name", "<i8"),  # its hash
        ("count", "<f8"),  # of the steps at which it was known
        ("is_number", "<i4"),  # it has been something other than 0 and 1
        ("was_known", "<i4"),  # at the last step
        ("mean", "<f8"),
        ("variance", "<f8"),
        ("centre", "<f8"),  # these two place the hinges
        ("spread", "<f8"),
        ("values", "<f8", 3),
        ("usual", "<f8", (25, 3)),  # what each hour of the day adds to the last row
        ("unusual", "<f8"),  # the last value, less the usual one
        ("echo", "<f8", 2),  # the mean of that times itself, and times the one before
        ("power", "<f8"),  # the mean square of the effect
        ("absence", "<f8"),  # the share of recent steps at which it was not known
        ("evidence", "<f8"),  # that the response helps, as a log likelihood ratio
        ("claim", "<f8"),  # what it explained of the last hourly lesson
        ("age", "<f8"),  # of `tested`, in lessons
        ("weights", "<f8", FEATURES),
        ("tested", "<f8", FEATURES),  # earlier weights, which have not seen the lessons that they are judged on
        ("used", "<f8", FEATURES),
        ("doubt", "<f8", FEATURES * (FEATURES + 1) // 2),  # the weights' covariance: its lower triangle, row by row
        ("ring", "<f4", (HOURS, 3)),
    ]
)


def columns(count: int) -> list[Any]:
    return [("target", TARGET, ()), ("responses", RESPONSE, (count,))] if count else []


def parts(statistics: np.dtype[np.void]) -> list[Any]:
    """Those that are not among `columns`."""
    return [(name, statistics[name]) for name in statistics.names or () if name not in ("target", "responses")]


def statistics_key(plain: str, count: int) -> str:
    """Eight characters, from which `split_key` has both again."""
    return f"{count}+{base64.urlsafe_b64encode(bytes.fromhex(plain))[:6].decode()}" if count else plain


def split_key(key: str) -> tuple[str, int]:
    if len(key) == 8 and key[0] in "123456789" and key[1] == "+":
        try:
            return base64.urlsafe_b64decode(key[2:] + "==").hex(), int(key[0])
        except ValueError:
            pass
    return key, 0


def hashes(names: Sequence[str]) -> list[int]:
    return [zlib.crc32(name.encode(errors="replace")) + 1 for name in names]


def rearranged(responses: Records, names: list[int]) -> Records:
    """`[n, names]`, by their hashes. A name that a series had no response to starts afresh."""
    result = np.zeros((len(responses), len(names)), RESPONSE)
    for place, name in enumerate(names):
        rows, places = np.nonzero(responses["name"] == name)
        result[rows, place] = responses[rows, places]
    result["name"] = names
    return result
