"""What column names suggest. The contents of a column have the last word."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from statecast_models.core.errors import InputError
from statecast_models.datafile.report import listing, quote

_ID = r"( ?(id|name|no|nr|num|number|code|key|serial))?"
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")

TIME = re.compile(
    r"(time ?stamp|date ?time|time|date|ts|t|ds|dt|epoch|unix( ?time)?|datum|zeit|yymmddhh(mm)?)( (utc|[mun]?s))?"
)
ZONE = re.compile(r"time ?zone( name)?|tz( cd)?|(utc|gmt|tz) offset( \w+)?")
TIME_LIKE = re.compile(r".*(time|date|epoch|unix|zeit|datum|fecha|yyyy ?mm ?dd|\bymd\b|\bts\b| at$).*")
SENSOR = re.compile(rf"sensor{_ID}")
DEVICE = re.compile(rf"(device|station|meter|series|host|node|machine|asset|logger|probe){_ID}|(unique|item) id")
ENTITY = re.compile(r"(entity|statistic|stations) id|stn")
CUSTOMER = re.compile(rf"(customer|account|mpan|mprn|nmi|esiid){_ID}")
PLACE = re.compile(rf"(site|location|room|building|entity|tag|source){_ID}|id|name")
FIELD = re.compile(r"(field|variable|metric|parameter|param|measurement|measure|quantity)( name)?")
VALUE = re.compile(r"value|val|reading")
IDENTIFIER = re.compile(r"(.* )?(id|uuid|serial( ?(no|nr|num|number))?)|s n|seriennummer")
UNIT = re.compile(r"(.* )?(units?( of measure(ment)?)?|uom|einheit)( column \d+)?")
UNNAMED = re.compile(r"column \d+")
TOTAL = re.compile(r"(.* )?(total|sum|summe|mean|average|avg|min|max|minimum|maximum)( .*)?")
COUNTER = re.compile(
    r"|no|nr|n|index|idx|row( \w+)?|(record|rec|scan|line|sample|lfd)( ?(no|nr|nbr|num|number))?|seq|sequence"
    r"|unnamed \d+|column 1"
)
POSITION = re.compile(r"lat|latitude|lon|lng|long|longitude")
CALENDAR = re.compile(r"year|month|week|day|hour|week ?day|dow|day ?(name|of ?(week|year))")
DAY_OF_YEAR = re.compile(r"doy|day ?of ?(the )?year|jday|julian day|yday")
PERIOD = re.compile(r"(.* )?(periodo?|interval)( (no|nr|number|id))?")
NUMBERED = re.compile(rf"h|(.* )?(hours?|hr|he|hourending)( .*)?|{PERIOD.pattern}")
SUBSECOND = re.compile(r"[mun]s|(milli|micro)(s|seconds?)")
SUFFIXED = re.compile(r".+(id|name|no|nr|num|number|code|key|serial)")
KEY = SENSOR, DEVICE, ENTITY, PLACE, IDENTIFIER
NO_KEY = VALUE, POSITION, CALENDAR, SUBSECOND
TIME_PARTS = {
    "year": re.compile(r"year|yr|yyyy|yy|jahr|a[nñ]n?o|an|année|jaar|年|년"),
    "month": re.compile(r"month|mon|mo|mm|monat|mese?|mois|maand|月|월"),
    "day": re.compile(r"day|dy|dd|[td]ag|d[ií]a|jour|giorno|日|일"),
    "hour": re.compile(
        r"(hour|hr|hh)( ?(ending|end|beginning))?( (utc|gmt|lst|[a-z]{1,2}[sp]t|cet))?"
        r"|hora|heure|ora|stunde|uur|godzina|hodina|saat|tunti|timme|час|[時时시]"
    ),
    "minute": re.compile(r"minute|min|mn|mm"),
    "second": re.compile(r"second|sec|ss"),
}


@lru_cache(4096)
def is_named(name: str, *patterns: re.Pattern[str]) -> bool:
    """Whether a pattern matches the name in plain words: `SensorID` and `sensor_id` are both `sensor id`."""
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).lower()))
    return any(pattern.fullmatch(words) for pattern in patterns)


def plain(name: str) -> str:
    """As it looks: with ordinary single spaces, no invisible characters, and composed accents."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def fold(name: str) -> str:
    return plain(name).casefold()


def respell(names: Collection[str], spellings: Iterable[str]) -> list[str]:
    """The names, each in the given spelling that differs from it only in case or padding, if that is free."""
    exact, taken = set(spellings), set(names)
    free = {fold(spelling): spelling for spelling in sorted(exact - taken)}
    return [name if name in exact else free.pop(fold(name), name) for name in names]


def distinct(names: Iterable[str]) -> list[str]:
    """Column names with blanks filled in and repeats numbered."""
    result: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name.strip() or f"column {number}"
        while name in result:
            name = f"{name} (column {number})"
        result[name] = None
    return list(result)


def rejoin(parts: Sequence[str], columns: Iterable[str]) -> tuple[str, ...]:
    """A list that was cut at its commas, with names such as `Temp, °C` whole again."""
    whole = list(parts)
    for name in sorted((name for name in columns if "," in name), key=len, reverse=True):
        pieces = [fold(piece) for piece in name.split(",")]
        for at in range(len(whole)):
            if list(map(fold, whole[at : at + len(pieces)])) == pieces:
                whole[at : at + len(pieces)] = [name]
    return tuple(whole)


def look_up(wanted: str, columns: Collection[str], option: str, file: str) -> list[str]:
    """The columns that an option names: one, or several with commas between."""
    spelled = {fold(column): column for column in columns} | {column: column for column in columns}
    for parts in [wanted], wanted.split(","):
        found = [spelled.get(part, spelled.get(fold(part), "")) for part in parts]
        if all(found):
            return found
    raise InputError(f"{file} has no column {quote(wanted)} for {option}: choose from {listing(columns)}")
