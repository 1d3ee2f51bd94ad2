import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from datetime import date, datetime, time

import pandas as pd
import pytest
import zstandard

from statecast_models.core.errors import InputError
from statecast_models.datafile import delimited
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files, read_frame
from tests.models.datafile.reading import fields, hour, lines, read, refusal, report, rows, sensors, times, values

HEAD, ONE, TWO = "time,temp,rpm", "2024-03-10 00:00:00,20.5,900", "2024-03-10 01:00:00,21.25,950"
PLAIN = lines(HEAD, ONE, TWO)
EXPECTED = [
    ("pump", "temp", hour(0), 20.5),
    ("pump", "rpm", hour(0), 900),
    ("pump", "temp", hour(1), 21.25),
    ("pump", "rpm", hour(1), 950),
]
DIALECTS = {
    "plain": PLAIN,
    "bom and crlf": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "spaces": lines("date  time  temp rpm", ONE.replace(",", "  "), TWO.replace(",", " ")),
    "spaces and decimal commas": PLAIN.replace(",", " ").replace(".", ",").replace("time", "date time"),
    "padding": PLAIN.replace(",", " , "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "titles": lines("Time series export,,", "Exported,2024-04-01,", "", HEAD, ONE, TWO),
    "long preamble": lines(*[f"# setting {n}: on" for n in range(60)], HEAD, ONE, TWO),
    "a table above": lines("latitude,longitude,timezone,height", "52.5,13.4,GMT,38", "", HEAD, ONE, TWO),
    "units": lines(HEAD, "UTC,°C,1/min", ONE, TWO),
    "logger": lines("TOA5,mast,CR1000,77", HEAD, "TS,degC,rpm", ",Avg,Avg", ONE, TWO),
    "commented header": lines("# " + HEAD, ONE, TWO),
    "empty rows": lines("", HEAD, ",,", ONE, "", TWO, ",,", ",,"),
    "empty columns": lines(*(f",{line},," for line in (HEAD, ONE, TWO))),
    "trailing separators": lines(HEAD, ONE + ",", TWO + ","),
    "row labels": lines(HEAD, "1," + ONE, "2," + TWO),
    "unnamed time": lines("temp,rpm", ONE, TWO),
    "newest first": lines(HEAD, TWO, ONE),
}


@pytest.mark.parametrize("text", DIALECTS.values(), ids=DIALECTS)
def test_every_dialect_gives_the_same_readings(tmp_path, text):
    dataset = read(tmp_path, text)
    assert rows(dataset) == EXPECTED
    assert dataset.report.unusable == 0


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("pump.csv", content)
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstandard.compress,
    "zip": zipped,
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compression_changes_nothing(tmp_path, suffix):
    assert rows(read(tmp_path, PACKERS[suffix](PLAIN.encode()), f"pump.csv.{suffix}")) == EXPECTED


def test_a_file_with_no_header_loses_no_row(tmp_path):
    dataset = read(tmp_path, lines(f"{hour(0)},5", f"{hour(1)},7"))
    assert rows(dataset) == [("pump", "value", hour(0), 5), ("pump", "value", hour(1), 7)]


def test_column_names_may_be_numbers(tmp_path):
    assert fields(read(tmp_path, lines("time,101,102", ONE, TWO))) == ["101", "102"]


def frame():
    index = pd.date_range("2024-03-10", periods=2, freq="h")
    return pd.DataFrame({"temp": [20.5, 21.25], "rpm": [900, 950]}, index)


def test_parquet_keeps_its_time_index(tmp_path):
    pytest.importorskip("pyarrow")
    assert rows(read(tmp_path, frame().to_parquet(), "pump.parquet")) == EXPECTED


def test_a_workbook_is_read_below_its_title_with_date_and_time_cells(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    book.active.append(["Pump report"])
    book.active.append(["Date", "Time", "temp", "rpm"])
    book.active.append([date(2024, 3, 10), time(0), 20.5, 900])
    book.active.append([datetime(2024, 3, 10), time(1), "21.25", 950])
    book.create_sheet("Notes").append(["Checked in March"])
    book.save(tmp_path / "pump.xlsx")
    assert rows(read_files([tmp_path / "pump.xlsx"], DataOptions())) == EXPECTED


def test_the_workers_messages_are_read_in_both_shapes(tmp_path):
    messages = [
        {"sensor": "a", "time": hour(0), "value": 1.5},
        {"sensor": 7, "time": 1710032400, "values": {"lat": 2, "rpm": "900", "off": None}},
        {"sensor": 7, "time": 1710036000123456789, "values": {"lat": 2, "rpm": float("nan")}},
    ]
    dataset = read(tmp_path, lines(*map(json.dumps, messages), '{"sensor": "a", "ti'), "in.jsonl")
    assert rows(dataset) == [
        ("a", "value", hour(0), 1.5),
        ("7", "lat", hour(1), 2),
        ("7", "rpm", hour(1), 900),
        ("7", "lat", "2024-03-10T02:00:00.123456Z", 2),
    ]
    assert dataset.report.unusable == 1
    assert "line 4" in report(dataset)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_of_records_is_a_table(tmp_path, indent):
    text = frame().reset_index(names="time").to_json(orient="records", date_format="iso", indent=indent)
    assert rows(read(tmp_path, text, "pump.json")) == EXPECTED


def test_a_frame_is_read_and_left_as_it_was():
    given = frame()
    dataset = read_frame(given, DataOptions(missing=("900",), timezone="Asia/Tokyo"))
    assert (sensors(dataset), values(dataset)) == (["sensor"], [20.5, 21.25, 950])
    assert times(dataset)[0] == "2024-03-09T15:00:00Z"
    dataset.readings.value[:] = 0
    pd.testing.assert_frame_equal(given, frame())


def test_a_frames_index_may_hold_the_sensor_and_zoned_times():
    given = pd.concat({"a": frame(), "b": frame()}, names=["device", "when"]).tz_localize("Etc/GMT+1", level=1)
    dataset = read_frame(given.astype({"rpm": "Int64"}), DataOptions(timezone="Asia/Tokyo"))
    assert (sensors(dataset), times(dataset)[0], len(dataset.readings)) == (["a", "b"], hour(1), 8)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("pump.csv", "", "is empty"),
        ("pump.csv", "\n , \n", "is empty"),
        ("pump.csv", HEAD, "no rows"),
        ("pump.csv", PLAIN.encode("utf-16"), "not UTF-8"),
        ("pump.csv", PLAIN.encode("utf-16-le"), "not UTF-8"),
        ("pump.csv", PLAIN.replace("temp", "°C").encode("latin-1"), "not UTF-8"),
        ("pump.csv", bytes(range(256)), "not UTF-8"),
        ("pump.csv", lines(HEAD, ONE, '"' + TWO), "never closed"),
        ("pump.csv", lines("time,state", f"{hour(0)},on"), "no column of numbers"),
        ("pump.csv", lines("a,b", "1,2", "3,4"), "--start and --step"),
        ("pump.csv", lines("time,a", "noon,2", "dusk,4"), "line 2, column 'time': 'noon' is not a time"),
        ("pump.csv.gz", gzip.compress(PLAIN.encode(), mtime=0)[:-12], "cannot read"),
        ("pump.json", '{"a": [1, 2]}', "no table"),
        ("pump.parquet", PLAIN, "cannot read"),
        ("pump.xlsx", PLAIN, "cannot read"),
    ],
)
def test_bad_input_gets_one_line_with_the_file_and_the_cause(tmp_path, name, content, cause):
    message = refusal(tmp_path, content, name)
    assert name in message
    assert cause in message


def test_a_missing_file_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_files([tmp_path / "gone.csv"], DataOptions())
    with pytest.raises(InputError, match="holds no CSV"):
        read_files([tmp_path], DataOptions())


def test_damaged_rows_are_counted_with_their_line(tmp_path):
    damaged = [f"{hour(2)},1,2,3,4,5", f"{hour(3)},1,2,3", f"{hour(4)},\x1b[31moops,7", "Total,41.75,1850"]
    dataset = read(tmp_path, lines("Title", HEAD, ONE, "", TWO, *damaged, f"{hour(5)},22"))
    assert values(dataset) == [20.5, 900, 21.25, 950, 7, 22]
    assert dataset.report.unusable == 7
    assert all(f"line {line}" in report(dataset) for line in (6, 8, 9))
    assert all(line.isprintable() for line in dataset.report.lines())


def test_options_import_without_pandas():
    code = "import sys, statecast_models.datafile.options; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_chunks_join_without_a_seam(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_CELLS", 1)
    body = [f"{1710028800 + n},{'ba'[n // 1500]},{n / 2}" for n in range(3000)]
    body[1000] += ",1,2"
    body[2500] += ",1,2"
    body[2600] += "x"
    dataset = read(tmp_path, lines("time,sensor,value", *body))
    kept = [n for n in range(3000) if n not in (1000, 2500, 2600)]
    assert [(row[0], row[3]) for row in rows(dataset)] == [("ba"[n // 1500], n / 2) for n in kept]
    assert all(f"line {line}" in report(dataset) for line in (1002, 2602))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "shift_jis"])
def test_another_encoding_is_read_when_named(tmp_path, encoding):
    content = PLAIN.replace("temp", "°C").encode(encoding)
    assert "--encoding" in refusal(tmp_path, content)
    dataset = read(tmp_path, content, encoding=encoding)
    assert (fields(dataset), values(dataset)) == (["rpm", "°C"], [20.5, 900, 21.25, 950])
    assert "is not ascii text" in refusal(tmp_path, "°" + PLAIN, encoding="ascii")


@pytest.mark.parametrize("encoding", ["ansi-ish", "hex", "a\0"])
def test_an_unknown_encoding_is_refused(tmp_path, encoding):
    assert "is unknown" in refusal(tmp_path, PLAIN, encoding=encoding)
