"""Which files to read, and the sensor that each file's name stands for."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from statecast_models.core.errors import InputError
from statecast_models.datafile.report import Report, quote

COMPRESSED = {".gz", ".bz2", ".xz", ".zst", ".zip"}
PARQUET = {".parquet", ".pq"}
WORKBOOK = {".xlsx", ".xlsm"}
JSON = {".json", ".jsonl", ".ndjson"}
_DATA = {".csv", ".tsv", ".tab", ".txt", ".dat"} | JSON | PARQUET | WORKBOOK
_PROSE = re.compile(r"(readme|licen[cs]e|copying|notice|changelog)(?![a-z]).*|~\$.*", re.IGNORECASE)
_YEAR, _MONTH, _DAY = r"(19|20)\d\d", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_SHORT_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_NAMED_MONTH = rf"{_SHORT_MONTH}(r?uary?|ch|il|[eiy]|ust|t?ember|t|ober)?"
_NTH = r"[0-3]?\d(st|nd|rd|th)?"
_WEEKDAY = r"((Mon|Tue|Wed|Thu|Fri|Sat|Sun)[-_, ]+)?"
_HOUR, _SIXTY, _MARK = r"([01]?\d|2[0-4])", r"[0-5]\d", r"[-_:.\uf03a]"
_HALF = r"[_\s]?[AaPp](\.\s?)?[Mm](?![a-z])"
_ZONE = (
    r"((Z|z(?![a-z])| ?(UTC|GMT)?\+\d\d[-_:]?\d\d|( |_| ?UTC| ?GMT)-\d{4}|[ _](UTC|GMT|[A-Z]{1,2}[SD]T|CET|EET))"
    r"( \((Data [^)]*|[^)]* Time)\))?)"
)
_BEHIND = r"-(0[1-9]|1[0-2])[-_:]?[03]0"  # an offset that could be a number, unless it ends a time after a T
_CLOCK = (
    rf"(T\d\d({_MARK}?\d\d){{2}}(\.\d+)?{_BEHIND}"
    rf"|([-_Tt ,]+| at )({_HOUR}{_MARK}{_SIXTY}({_MARK}{_SIXTY})?|{_HOUR}h{_SIXTY}(m?{_SIXTY}s?|m)?)"
    rf"|[-_T ]*\d\d[-_:.]?\d\d[-_:.]?\d\d|T\d{{4}}|[-_ ]?\d{{4}}(?=Z)|(?=\d{{4}}){_HOUR}{_SIXTY}|T\d\d)"
    rf"(\.\d{{3}}(\d{{3}})?)?({_HALF})?{_ZONE}?"
)
_DAYS = (
    rf"{_YEAR}[-_.]?{_MONTH}[-_.]?{_DAY}|{_YEAR}[-_.]\d\d?[-_.]\d\d?|{_DAY}[-_.]{_DAY}[-_.]{_YEAR}"
    rf"|[0-3]?\d[-_.][0-3]?\d[-_.]{_YEAR}(?![-_.]{_MONTH}[-_.]{_DAY}(?!\d|[-_.]\d\d(?!\d)))"
    rf"|{_YEAR}\. \d\d?\. \d\d?\.?|[0-3]?\d\. [01]?\d\. {_YEAR}"
    rf"|((Mon|Tue|Wed|Thu|Fri|Sat|Sun), )?{_NTH}[-_. ]?{_NAMED_MONTH}[-_. ]?{_YEAR}"
    rf"|(?<![A-Za-z]){_WEEKDAY}{_NAMED_MONTH}[-_. ]?{_NTH}[-_., ]+{_YEAR}"
    rf"|{_YEAR}[-_. ]{_NAMED_MONTH}[-_. ][0-3]?\d"
)
_MOMENT = rf"(?<!\d)(({_DAYS})({_CLOCK})?|{_YEAR}[-_.]{_MONTH})(?!\d)"
_DATE = re.compile(rf"[-_. ]*{_MOMENT}([-_ ](to|bis)[-_ ]{_MOMENT})?")
# What follows may mark a download, or be a sensor's number: a looser date or time, an epoch time, a copy.
_TIME = (
    rf"(\d\d?{_SIXTY}|\d\d?){_HALF}|\d\dh(?!\d)"
    rf"|({_HOUR}((%3A|\W|[_hm時时分])[0-5]?\d){{1,2}}|(?=\d{{4}}){_HOUR}({_SIXTY}){{1,2}})"
    rf"([-_.]?\d{{3}}(\d{{3}})?)?[ms分秒]?({_HALF})?"
)
_BEFORE_TIME = r"(at|um|à|om|@|kl\.?|오전|오후) |上午|下午"
_THEN = rf"((((?!\d)|(?<!\d))[-_T, ]*({_BEFORE_TIME})?|(?=\d{{4}}))({_TIME})({_ZONE}|{_BEHIND})?)"
_LONG_WEEKDAY = r"((Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day, )?"
_YEAR_FIRST = "|".join(
    rf"{_YEAR}{first}\d\d?{second}\d\d?日?" for first, second in ("--", "__", (r"\.",) * 2, "  ", "年月")
)
_SHORT_DAYS = "|".join(rf"\d\d[{mark}]{_DAY}[{mark}]\d\d" for mark in "-_.")
_STAMPS = [
    re.compile(rf"(?<!\d)({stamp})(?!\d)(([-_ ](to|bis))?[-_ ]({stamp})(?!\d))?")
    for stamp in (
        rf"(\d\d([-_.]{_SIXTY}){{2}}[-_ ])?({_YEAR_FIRST}){_THEN}?",
        rf"{_YEAR}({_MONTH}|{_SHORT_MONTH}){_DAY}({_THEN}|[-_ ]?{_HOUR})?",
        rf"{_LONG_WEEKDAY}({_DAYS}|{_DAY}{_DAY}{_YEAR}){_THEN}?",
        rf"{_WEEKDAY}{_NAMED_MONTH} [0-3]?\d ({_TIME}){_ZONE}? {_YEAR}|(?<![A-Za-z]){_NAMED_MONTH}[-_ ]?{_YEAR}",
        r"1\d{9}(\.?\d{3}){0,3}",
        rf"({_SHORT_DAYS}|\d\d{_DAY}\d\d|\d\d?-\d\d?-\d\d(?= )){_THEN}",
        rf"{_SHORT_DAYS}|2\d{_MONTH}{_DAY}|{_DAY}{_DAY}2\d|{_DAY}-?{_SHORT_MONTH}-?\d\d{_THEN}?",
    )
]
_COPY = re.compile(r" ?(\(\)|\[\])|( ?\(\d{1,3}\)|[-_ ]+(?i:copy|kopie)( \d+)?)+$")
_DATE_FOLDER = re.compile(rf"(year=)?{_YEAR}|(month=|day=)\d\d?|date=")


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def find_files(paths: Sequence[Path], report: Report) -> dict[Path, bool]:
    """Each file once, in order, and whether it was named rather than found in a folder."""
    found: dict[Path, tuple[Path, bool]] = {}
    for path in map(Path, paths):
        try:
            path.stat()
            named = not path.is_dir()
            for file in [path] if named else _data_files(path, report):
                found.setdefault(file.resolve(), (file, named))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {quote(path)}: {getattr(error, 'strerror', error)}") from None
    return dict(found.values())


def _data_files(folder: Path, report: Report) -> list[Path]:
    files = []
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        if not path.is_file() or any(part.startswith(".") for part in inside.parts):
            continue
        if (uncompressed(path).suffix.lower() or path.suffix) in _DATA | {".zip"} and not _PROSE.match(path.name):
            files.append(path)
        else:
            report.note("Skipped, not data", str(inside))
    if not files:
        raise InputError(f"the folder {quote(folder)} holds no CSV, TSV, JSON Lines, Parquet or xlsx file")
    return files


def sensor_names(files: Sequence[Path], known: Collection[str]) -> list[tuple[str, str | None]]:
    """Each file's sensor, and a shorter name if it may be one of several downloads of one sensor's readings."""
    own = _names([_trail(file) for file in files])
    short = _names([_trail(file, as_download=True) for file in files])
    members = Counter(family for _, family in set(zip(own, short, strict=True)))
    return [
        (name, family if name not in known and (members[family] > 1 or family in known) else None)
        for name, family in zip(own, short, strict=True)
    ]


def _names(trails: Sequence[tuple[str, ...]]) -> list[str]:
    """Each file's stem. Where files in different folders share one, folders tell them apart."""
    sharing = defaultdict(set)
    for trail in trails:
        sharing[trail[-1]].add(trail)
    depth = dict.fromkeys(sharing, 1)
    for stem, group in sharing.items():
        while len({trail[-depth[stem] :] for trail in group}) < len(group):
            depth[stem] += 1
    return ["/".join(trail[-depth[trail[-1]] :]) for trail in trails]


def without_years(sensors: Sequence[str], years: Sequence[int]) -> Sequence[str]:
    """`pump_2023` and `pump_2024` are one sensor, if each file holds the year in its name."""
    pairs = zip(sensors, years, strict=True)
    bare = [re.sub(rf"[-_. ]*(?<!\d){year}(?!\d)", "", sensor).strip("-_. ") for sensor, year in pairs]
    if all(short != sensor for short, sensor in zip(bare, sensors, strict=True)):
        return [short or "sensor" for short in bare]
    return sensors


def _trail(file: Path, *, as_download: bool = False) -> tuple[str, ...]:
    """The folders down to a file and its stem, without the parts that are dates."""
    path = uncompressed(file.parent.resolve() / file.name)
    stem = path.stem if path.suffix.lower() in _DATA else path.name
    if as_download:
        stem = _COPY.sub("", min((stamp.sub("", stem) for stamp in _STAMPS), key=len))
    text = re.sub(rf"/{_YEAR}/{_MONTH}(/{_DAY})?(?=/|$)", "", f"{path.parent.as_posix()}/{stem}")
    *folders, stem = (_DATE.sub("", part).strip("-_. ") for part in text.split("/"))
    parts = [*(folder for folder in folders if not _DATE_FOLDER.fullmatch(folder)), stem]
    # A name that is not UTF-8 arrives with surrogates, which no message could carry.
    return tuple(part.encode(errors="replace").decode() for part in parts if part) or ("sensor",)
