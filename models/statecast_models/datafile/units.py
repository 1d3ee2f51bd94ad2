"""Units in cells, as in `1.2 kW`: taking them off, and bringing a series to one of them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Series
from statecast_models.datafile.labels import Labels
from statecast_models.datafile.report import Report, quote

_QUANTITY = re.compile(r"([-+\u2212]?[$€£]?[\d.,][\d.,'\s]{0,40}?(?:[eE][-+]?\d+)?)(\s*)((?:[^\W\d]|[%°℃℉€£$]).{0,15})")
_PREFIXES = {"n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "K": 1e3, "M": 1e6}
_PREFIXES |= {"G": 1e9, "T": 1e12, "P": 1e15} | {f"{p}i": 1024.0**n for n, p in enumerate("KMGTP", 1)}
_SCALED = frozenset("W Wh Wp VA VAh VAr var varh V A Ah J Hz Pa bar g L m s B b bit bps Bps Ω S N lx lm Sv".split())  # noqa: SIM905
_RATES = frozenset("pH")  # packets and hashes, but only a second
_OTHERS = {
    "min": (60.0, "s"),
    "h": (3600.0, "s"),
    "hour": (3600.0, "s"),
    "day": (86400.0, "s"),
    "week": (604800.0, "s"),
}
_OTHERS |= {f"{name}s": size for name, size in _OTHERS.items() if name != "h"}
_OTHERS |= {"t": (1e6, "g"), "l": (1.0, "L"), "m³": (1e3, "L"), "m3": (1e3, "L"), "℃": (1.0, "°C"), "℉": (1.0, "°F")}
_OTHERS |= {"kw": (1e3, "W"), "Kw": (1e3, "W"), "kwh": (1e3, "Wh"), "Kwh": (1e3, "Wh"), "KWH": (1e3, "Wh")}
_OTHERS |= {name: (1.0, name) for name in "% °C °F ° $ € £ ppm ppb rpm psi dB dBm mph kn in inHg lux".split()}  # noqa: SIM905
_OTHERS |= dict.fromkeys(("%RH", "%rH", "%rh", "%H"), (1.0, "%")) | {"C": (1.0, "°C"), "F": (1.0, "°F")}
_OTHERS |= {"w": (1.0, "W"), "ml": (1e-3, "L"), "VAR": (1.0, "var"), "kVAR": (1e3, "var"), "MVAR": (1e6, "var")}
# Dashboards shorten plain numbers too.
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}
_BRACKETED = re.compile(r"[(\[] ?([^()\[\]]{1,12}?) ?[)\]]")
_DRESS = "%", "$", "€", "£", "°", "°C", "°F"  # which a person leaves off some cells
_UNLIKE = "which cannot be converted: export it in one unit or without formatting, or leave it out with --fields"


@lru_cache(1024)
def size_of(unit: str) -> tuple[float, str] | None:
    """A known unit as a multiple of its base. Whatever follows a slash is a part of the base."""
    head, slash, per = unit.partition("/")
    multiple, _, counted = head.partition(" ")
    if multiple in _MULTIPLES:
        return _MULTIPLES[multiple], counted + slash + per
    scaled = _SCALED | _RATES if per == "s" else _SCALED
    sizes = [_OTHERS.get(head), (1.0, head) if head in scaled else None]
    sizes += [(_PREFIXES.get(head[:n], 0), head[n:]) for n in (1, 2) if head[n:] in scaled]
    return next(((size[0], size[1] + slash + per) for size in sizes if size and size[0]), None)


def _size(unit: str) -> tuple[float, str]:
    return size_of(unit) or (1.0, unit)


def without_unit(text: str) -> str:
    match = _QUANTITY.fullmatch(text.strip())
    return match[1] if match and (match[2] or size_of(match[3])) else text


def split_units(column: "pd.Series", missing: Sequence[str]) -> tuple["pd.Series", Labels | None]:
    """The cells without their units, and those, if there are any."""
    if not column.astype("str").str.contains(r"[0-9][^0-9]*[^0-9.,) ](?:[^0-9]*|[a-z/]*[23])$").any():
        return column, None
    codes, cells = pd.factorize(column)
    texts, counts = cells.tolist(), np.bincount(codes[codes >= 0]).tolist()
    matches = [None if text in missing else _QUANTITY.fullmatch(str(text).strip()) for text in texts]
    matches = [None if match and re.fullmatch(r"[eE][-+]?\d+", match[3]) else match for match in matches]
    if _are_codes([match for match in matches if match]):
        return column, None
    spaced: Counter[str] = Counter()
    known: Counter[str] = Counter()  # by base
    for match, count in zip(matches, counts, strict=True):
        if match and size_of(match[3]):
            known[_size(match[3])[1]] += count
        elif match and match[2]:
            spaced[match[3]] += count
    is_shortened = any(match and match[3] in ("k", "K") for match in matches)
    is_usual = 2 * (known.total() + spaced.total()) > sum(counts)

    def is_unit(space: str, text: str) -> bool:
        """A letter stuck to a few numbers is a flag, as in 0.5s or 12E."""
        if is_shortened and text in _MULTIPLES:
            return True
        if size_of(text):
            return is_usual or len(text) > 1 or text in "kK%°$€£" or bool(space and text not in "CFGM")
        if 2 * known.total() > sum(counts):  # rather refused than dropped
            return True
        return bool(space) and (text in known or (is_usual and len(spaced) <= 3 and " " not in text))

    units = [match[3] if match and is_unit(match[2], match[3]) else None for match in matches]
    if not any(units):
        return column, None
    bare = [match[1] if match and unit else text for match, unit, text in zip(matches, units, texts, strict=True)]
    places, spellings = pd.factorize(np.array([*units, None], object))
    return pd.Series(np.array([*bare, None], object)[codes], dtype=object), Labels(places[codes], spellings.tolist())


def _are_codes(matches: Sequence[re.Match[str]]) -> bool:
    """Such as the bays 1A and 2B, the floor 3F, or the wards 1 North and 2 South."""
    endings = {match[3] for match in matches}
    unprefixed = {ending[1:] if ending[0] in "kKMGT" and len(ending) > 2 else ending for ending in endings}
    are_units = len(unprefixed) < len(endings) or any("/" in ending for ending in endings)
    if are_units or not all(match[1].isdecimal() for match in matches):
        return False
    are_letters = endings <= set("ABCDEFGH") and not any(match[2] for match in matches)
    return (are_letters and endings == {"F"}) or (len(endings) > 1 and (are_letters or not any(map(size_of, endings))))


def are_scales(units: Sequence[str]) -> bool:
    """Whether they are all known, and all measure one thing."""
    bases = {_size(unit)[1] for unit in units}
    return all(map(size_of, units)) and (len(bases) == 1 or bases == {"°C", "°F"})


def changing(units: Labels, series: Ints) -> Labels | None:
    """Of a column of units, those in the series that have several. Other series stay as they are."""
    is_known = pd.Series(np.array([*map(bool, map(size_of, units.names)), False])[units.codes])
    codes = pd.Series(units.codes).where(units.codes >= 0)
    several = ((codes.groupby(series).transform("nunique") > 1) & is_known.groupby(series).transform("any")).to_numpy()
    return Labels(np.where(several, units.codes, -1), units.names) if several.any() else None


@dataclass
class Converter:
    """Remembers each field's unit, so that all files end in the same one.

    That is the user's, or else the header's, the only one, or the one without a prefix.
    """

    wanted: Sequence[str]
    report: Report
    chosen: dict[tuple[str, str], str] = field(default_factory=dict)  # by field and base

    def convert(
        self, name: str, values: Floats, units: Labels, series: Ints, rows: Flags, example: Callable[[int], str]
    ) -> tuple[Floats, dict[int, str]]:
        """The values, and each series' unit unless its header says it. Only the given `rows` count."""
        bases = {_size(unit)[1] for unit in units.names}
        in_header = [unit for unit in _BRACKETED.findall(name) if _size(unit)[1] in bases]
        spellings = [*units.names, in_header[0] if in_header else ""]  # the last is of cells that have none
        at = np.flatnonzero(rows & np.isfinite(values) & ((units.codes >= 0) | (values != 0)))
        seen = pd.DataFrame({"series": series[at], "unit": units.codes[at]}, at).drop_duplicates()
        firsts: dict[int, dict[str, int]] = {}
        for row, own, code in seen.itertuples():
            firsts.setdefault(own, {})[spellings[code]] = row
        for own_units in firsts.values():
            _refuse_unlike(own_units, example)

        used = dict.fromkeys(unit for own_units in firsts.values() for unit in own_units)
        factors = np.ones(len(spellings))
        for base in dict.fromkeys(_size(unit)[1] for unit in used):
            alike = [unit for unit in used if _size(unit)[1] == base]
            if alike == [""]:
                continue
            stated = [unit for unit in (*self.wanted, *in_header) if _size(unit)[1] == base]
            target = self.chosen.setdefault((name, base), [*stated, alike[0] if len(alike) == 1 else base][0])
            for code, unit in enumerate(spellings):
                if unit in alike:
                    factors[code] = _size(unit)[0] / _size(target)[0]
            others = [unit for unit in alike if unit != target]
            topic = f"Unit of {quote(name)}: {quote(target) if target else 'none'}"
            self.report.note(topic + (", converted from" if others else ""), *others, flag="--units")
        ends = {own: self.chosen.get((name, _size(max(some))[1]), "") for own, some in firsts.items()}
        return _rounded(values, factors[units.codes]), {
            own: unit for own, unit in ends.items() if unit not in in_header
        }


def _refuse_unlike(firsts: dict[str, int], example: Callable[[int], str]) -> None:
    """`firsts` has the first row of each unit in one series."""
    if len(firsts) == 2 and "" in firsts and max(firsts) in _DRESS:
        return
    (first, row), *others = firsts.items()
    for unit, other in others:
        if _size(unit)[1] != _size(first)[1]:
            named = " and ".join(quote(one) if one else "no unit" for one in (first, unit))
            raise InputError(f"{example(row)} and {example(other)}: one series has {named}, {_UNLIKE}")


def refuse_unlike_files(series: Series, files: dict[str, str]) -> None:
    """`files` has one that holds the series, for each unit that it has ended in."""
    if len(files) > 1 and not (len(files) == 2 and "" in files and max(files) in _DRESS):
        named = " and ".join(f"{quote(unit) if unit else 'no unit'} in {file}" for unit, file in files.items())
        raise InputError(f"the field {quote(series.field)} of {quote(series.sensor)} has {named}, {_UNLIKE}")


def _rounded(values: Floats, factors: Floats) -> Floats:
    """1.1 kW is 1100 W, and not a hair more."""
    scaled = values * factors
    at = np.flatnonzero((factors != 1) & (np.abs(scaled) > 1e-8) & (np.abs(scaled) < 1e14))
    digits = 10 ** (13 - np.floor(np.log10(np.abs(scaled[at]))))
    scaled[at] = np.rint(scaled[at] * digits) / digits
    return scaled
