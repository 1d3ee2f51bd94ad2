"""Dates and times of day as people type them."""

import re
from datetime import date

from statecast_models.core.clock import DAY, SECOND
from statecast_models.datafile.options import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
# The date, then the time of day with all that follows it.
_HALVES = re.compile(
    r"(.*?)(?:(?:^|[Tt\s,_]+)(\d{1,2}:\d\d.*|\d{1,2} ?[AaPp][Mm])"
    r"|(?<=\d)[T\s_](\d{6}Z?|\d\d(?:[-.]\d\d){1,2})|(?<=\d)T(\d\d))?"
)
_DATE_AND_HOUR = re.compile(
    r"(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./](?:\d\d?|[A-Za-z]{3})[-./]\d\d(?:\d\d)?|\d{8}|\d{4}年\d\d?月\d\d?日)"
    r"(?:(?:[ T_:/-]+|(?<=日))(?:HE? ?)?(\d\d?(?:h\d\d)?|\d{4})(?:[hABXx*時时시]|(Z))?|(?<=\d{8})(\d\d(?::\d\d|\d\dZ)))"
)
# What parts the two ends of an interval. A bare hyphen may begin an offset, so the whole column decides on that.
_UNTIL = re.compile(
    r"\s(?:-|to|bis)\s|[\u2013\u2014~\uff5e]|-(?=\d\d?:\d\d ?[AaPp][Mm])(?<=[\dMm]-)(?<![-/]\d\d-)|/(?=\d{4}-\d\d-|P)"
)

_MONTHS = "january february march april may june july august september october november december"
MONTH_OF = {name[:n]: month for month, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/](\d\d)|(\d\d)(\d\d)|年(\d\d?)月(\d\d?)日)")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* ")
_CLOCK = re.compile(
    r"(\d\d?)(?:[:.h]?(\d\d)(?:[:.]?(\d\d)(?:[.,:](\d+))?)?)? ?(?:([ap])\.?m\.?|uhr|hrs?|h)? ?"
    r"(z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: utc|\[\S+\])?"
)


def interval_start(text: str) -> str:
    """Any other text stays as it is, but for a dash between a date and its time."""
    if not (until := _UNTIL.search(text)):
        return text
    start, end = text[: until.start()].rstrip(), text[until.end() :].lstrip()
    if ":" in start:
        return start + _half_of_day(start, end)
    return text if sum(map(str.isdecimal, start)) < 4 else f"{start} {end}" if re.match(r"\d\d?:\d\d", end) else start


def _half_of_day(start: str, end: str) -> str:
    """What the start of `11:00 - 1:00 PM` leaves unsaid."""
    first, last = re.search(r"(\d\d?):(\d\d)(:\d\d)?$", start), re.fullmatch(r"(\d\d?):(\d\d)\S* ?([AaPp])[Mm]", end)
    if not (first and last) or int(first[1]) > 12:
        return ""
    crosses_twelve = (int(first[1]) % 12, first[2]) > (int(last[1]) % 12, last[2])
    return " PM" if (last[3] in "Pp") != crosses_twelve else " AM"


def split_halves(text: str) -> tuple[str, str]:
    text = interval_start(text.strip().strip("'")[:100])
    if len(text) < 19 and (match := _DATE_AND_HOUR.fullmatch(text)):
        return match[1], match[4] or match[2] + (match[3] or "")
    match = _HALVES.fullmatch(text)
    return (match[1], match[2] or (match[3] or match[4] or "").replace("-", ":")) if match else (text, "")


def parse_date(text: str, order: DateOrder) -> int | None:
    """Microseconds from the epoch to the day's start. `order` applies where the text leaves it open."""
    text = _WEEKDAY.sub("", text.strip().lower())
    if match := _NUMERIC.fullmatch(text):
        parts = dict(zip("ymd" if len(match[1]) == 4 else order, match.group(1, 3, 4), strict=True))
        year, month, day = parts["y"], parts["m"], parts["d"]
    elif match := _YEAR_FIRST.fullmatch(text):
        year, month, day, *_ = *filter(None, match.groups()), "1"
    else:
        tokens = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
        months = [str(MONTH_OF[token]) for token in tokens if token in MONTH_OF]
        digits = [token for token in tokens if token.isdecimal()]
        if len(months) != 1 or len(tokens) != len(digits) + 1 or not digits:
            return None
        if len(digits) == 1 and len(digits[0]) == 4:
            digits.append("1")
        if len(digits) != 2:
            return None
        month, (year, day) = months[0], digits if len(digits[0]) == 4 else digits[::-1]
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return (date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days * DAY
    except (ValueError, OverflowError):
        return None


def parse_clock(text: str) -> tuple[int, bool] | None:
    """Microseconds from the day's start, less the offset from UTC, and whether an offset was given."""
    match = _CLOCK.fullmatch(" ".join(text.lower().split()).strip("'") or "0")
    if not match:
        return None
    hour, minute, second, hours, minutes = (int(part or 0) for part in match.group(1, 2, 3, 8, 9))
    if (hour, minute, second) > (25, 0, 0) or minute > 59 or second > 60 or hours > 23 or minutes > 59:
        return None
    if match[5]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (match[5] == "p")
    offset = (hours * 60 + minutes) * (-1 if match[7] == "-" else 1)
    fraction = int((match[4] or "")[:6].ljust(6, "0"))
    return ((hour * 60 + minute - offset) * 60 + second) * SECOND + fraction, bool(match[6] or match[7])


def is_date(text: str) -> bool:
    """Whether the text is a date, with or without a time of day, and no mere number."""
    day, _ = split_halves(text)
    return not text.strip().isdecimal() and any(parse_date(day, order) is not None for order in ORDERS)


def is_clock(text: str) -> bool:
    day, clock = split_halves(text)
    dotted = re.fullmatch(r"\d\d\.\d\d\.\d\d", day)
    bare = re.sub(r"(?<=\d)-24:00$| \(?[A-Z]{3,4}\)?$", "", clock or text)
    return bool((clock and not day) or dotted) and parse_clock(bare) is not None


def likely_orders(texts: list[str]) -> list[DateOrder]:
    """The orders that best fit dates such as 01/02/2024."""
    matches = [match for text in texts if (match := _NUMERIC.search(text))]
    orders = list(ORDERS)
    # A year changes less often than a day, which tells 24-03-10 from 10-03-24.
    firsts, lasts = ({match[n] for match in matches} for n in (1, 4))
    middles = {match[3] for match in matches}
    if len(firsts) == 1 and len(lasts) > max(2, len(middles)) and all(len(last) <= 2 for last in lasts):
        return ["ymd"]
    if len(lasts) < len(firsts) or matches[0][2] != "-":
        orders.remove("ymd")
    fits = {order: sum(parse_date(text, order) is not None for text in texts) for order in orders}
    orders = [order for order in orders if fits[order] == max(fits.values())]
    # No country writes the month first with points.
    return ["dmy"] if "dmy" in orders and matches[0][2] == "." else orders


def order_named_in(header: str) -> str | None:
    """As in `Date (MM/DD/YYYY)`."""
    match = re.search(r"\b([dmy])\1+[-/.]([dmy])\2+[-/.]([dmy])\3+\b", header.lower())
    return "".join(match.groups()) if match else None


def needs_order(text: str) -> bool:
    match = _NUMERIC.fullmatch(_WEEKDAY.sub("", text.strip().lower()))
    return match is not None and len(match[1]) < 4
