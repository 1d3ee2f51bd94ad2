"""Which files to read, and the sensor that each file's name stands for."""

import re
from collections import defaultdict
from collections.abc import Sequence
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
_CLOCK = r"T\d\d|[-_T ]\d{4}Z|T\d{4}|[-_T ]?\d\d[-_:.]?\d\d[-_:.]?\d\dZ?"
_DATE = re.compile(
    rf"[-_. ]*(?<!\d)({_YEAR}[-_.]?{_MONTH}[-_.]?{_DAY}({_CLOCK})?"
    rf"|{_DAY}[-_.]{_DAY}[-_.]{_YEAR}|{_YEAR}[-_.]{_MONTH})(?!\d)"
)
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


def sensor_names(files: Sequence[Path]) -> list[str]:
    """Each file's stem without dates. Where files in different folders share one, folders tell them apart."""
    trails = [_trail(file) for file in files]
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


def _trail(file: Path) -> tuple[str, ...]:
    """The folders down to a file and its stem, without the parts that are dates."""
    path = uncompressed(file.parent.resolve() / file.name)
    stem = path.stem if path.suffix.lower() in _DATA else path.name
    text = re.sub(rf"/{_YEAR}/{_MONTH}(/{_DAY})?(?=/|$)", "", (path.parent / stem).as_posix())
    *folders, stem = (_DATE.sub("", part).strip("-_. ") for part in text.split("/"))
    parts = [*(folder for folder in folders if not _DATE_FOLDER.fullmatch(folder)), stem]
    # A name that is not UTF-8 arrives with surrogates, which no message could carry.
    return tuple(part.encode(errors="replace").decode() for part in parts if part) or ("sensor",)
