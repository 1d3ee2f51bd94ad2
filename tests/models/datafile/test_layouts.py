import numpy as np
import pytest

from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files
from tests.models.datafile.reading import (
    fields,
    hour,
    lines,
    read,
    read_folder,
    refusal,
    report,
    rows,
    sensors,
    values,
    write,
)

NOISE = np.random.default_rng(0).normal(size=500).round(2).tolist()


def long(header, keys, hours=30):
    body = [f"{hour(n)},{key},{NOISE[n * len(keys) + at]}" for n in range(hours) for at, key in enumerate(keys)]
    return lines(f"time,{header},level", *body)


def single(*hours):
    return lines("time,value", *(f"{hour(n)},{n}" for n in hours))


@pytest.mark.parametrize("header", ["sensor", "DeviceID", "station", "id", "car_park"])
@pytest.mark.parametrize("keys", [["NA", "b 2"], ["007", "7"], ["11", "12"]])
def test_sensors_are_kept_as_typed_under_any_header(tmp_path, header, keys):
    dataset = read(tmp_path, long(header, keys))
    assert (sensors(dataset), fields(dataset), len(dataset.readings)) == (keys, ["level"], 60)


def test_sensors_on_their_own_clocks_are_told_apart(tmp_path):
    clocks = [("a", 0), ("b", 70), ("c", 410)]
    body = [f"{1710028800 + 600 * n + lag},{key},{NOISE[n + lag]}" for n in range(40) for key, lag in clocks]
    assert sensors(read(tmp_path, lines("time,rig,level", *body))) == ["a", "b", "c"]


def test_sensors_that_report_in_turn_are_told_apart(tmp_path):
    body = [f"{hour(n)},{'ab'[n % 2]},{50 * (n % 2) + NOISE[n]}" for n in range(60)]
    assert sensors(read(tmp_path, lines("time,rig,level", *body))) == ["a", "b"]


@pytest.mark.parametrize("run", [1, 10])
def test_a_status_is_no_sensor(tmp_path, run):
    body = [f"{hour(n)},{'ok' if NOISE[200 + n // run] > 0 else 'warn'},{NOISE[n]}" for n in range(100)]
    assert sensors(read(tmp_path, lines("time,status,level", *body))) == ["pump"]


def test_readings_under_a_sensor_like_name_stay_readings(tmp_path):
    body = [f"{hour(n)},{20 + round(NOISE[n])},{5 + n * 3},{NOISE[n]}" for n in range(100)]
    dataset = read(tmp_path, lines("time,room,meter,outside", *body))
    assert (sensors(dataset), fields(dataset)) == (["pump"], ["meter", "outside", "room"])


@pytest.mark.parametrize("header", ["sensor,field", "device,kind"])
def test_triples_name_their_fields(tmp_path, header):
    text = long(header, ["a,temp", "a,rpm", "b,temp"])
    assert list(read(tmp_path, text).readings.series) == [("a", "rpm"), ("a", "temp"), ("b", "temp")]
    chosen = read(tmp_path, text, fields=("rpm",))
    assert (list(chosen.readings.series), values(chosen)) == ([("a", "rpm")], NOISE[1:90:3])


def test_two_plausible_sensor_columns_need_a_choice(tmp_path):
    text = long("line,rig", ["x,1a", "x,2a", "y,1a", "y,2a"])
    assert "'line,rig'" in refusal(tmp_path, text)
    assert sensors(read(tmp_path, text, sensor_column="line,rig")) == ["x/1a", "x/2a", "y/1a", "y/2a"]


def test_the_column_that_separates_rows_is_the_sensor(tmp_path):
    assert sensors(read(tmp_path, long("town,rig", ["x,a", "x,b", "y,c", "y,d"]))) == list("abcd")


def test_several_sensors_with_no_column_are_refused(tmp_path):
    text = lines("time,level", *(f"{hour(n // 2)},{NOISE[n]}" for n in range(20)))
    assert all(part in refusal(tmp_path, text) for part in ("line 2", "line 3", "--sensor-column"))
    assert values(read(tmp_path, text, sensor="one")) == NOISE[:20]


def test_files_that_give_one_series_different_values_are_refused(tmp_path):
    files = {
        f"{name}.csv": lines("time,sensor,value", *(f"{hour(n)},a,{n + lift}" for n in range(9)))
        for name, lift in [("temp", 0), ("rpm", 900)]
    }
    with pytest.raises(ValueError, match="name the value columns apart"):
        read_folder(tmp_path, files)


def test_overlapping_exports_keep_their_repeats(tmp_path):
    assert values(read(tmp_path, single(0, 1, 2, 3, 0, 1, 2, 3))) == [0, 0, 1, 1, 2, 2, 3, 3]


def test_columns_that_are_no_readings_are_left_out_and_reported(tmp_path):
    body = [
        f"{n},{hour(n // 2)},{'ab'[n % 2]},{57 + n / 100},{n % 2 + 40},{n % 2 * 100},{NOISE[n]},{int(n == 9)}"
        for n in range(40)
    ]
    text = lines("No,time,sensor,lat,area_id,capacity,level,snow", *body)
    dataset = read(tmp_path, text)
    assert fields(dataset) == ["level", "snow"]
    assert all(repr(name) in report(dataset) for name in ("No", "lat", "area_id", "capacity"))
    assert fields(read(tmp_path, text, fields=("Capacity",))) == ["Capacity"]
    assert fields(read(tmp_path, text, known_fields=frozenset({"CAPACITY", "x"}))) == [
        "CAPACITY",
        "level",
        "snow",
    ]
    assert "'depth'" in refusal(tmp_path, text, fields=("level", "depth"))


def test_leaving_out_never_leaves_nothing(tmp_path):
    constant = lines("row,time,level", *(f"{n},{hour(n)},5" for n in range(30)))
    assert values(read(tmp_path, constant)) == [5] * 30
    assert values(read(tmp_path, single(*range(30)))) == list(range(30))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.csv", "b.csv"], ["a", "b"]),
        (["pump_2024-03-11.csv", "pump_2024-03-10.csv"], ["pump"]),
        (["20240310_pump_7.csv", "20240311_pump_7.csv"], ["pump_7"]),
        (["pump/2024-03-10.csv", "pump/2024-03-11.csv"], ["pump"]),
        (["2024/03/10/pump.csv", "2024/03/11/pump.csv"], ["pump"]),
        (["a/data.csv", "b/data.csv"], ["a/data", "b/data"]),
        (["rig_2024.csv", "rig_2025.csv"], ["rig_2024", "rig_2025"]),
    ],
)
def test_file_names_name_sensors_without_their_dates(tmp_path, names, expected):
    assert sensors(read_folder(tmp_path, {name: single(n) for n, name in enumerate(names)})) == expected


def test_yearly_files_are_one_sensor(tmp_path):
    files = {f"pump_{year}.csv": lines("time,value", f"{year}-06-01,5") for year in (2023, 2024)}
    assert sensors(read_folder(tmp_path, files)) == ["pump"]


def test_equal_times_keep_the_order_of_files(tmp_path):
    files = {"c.csv": single(1, 0), "b.csv": single(0).replace("value", "level"), "a.csv": single(0)}
    dataset = read_files(write(tmp_path, files), DataOptions())
    assert [row[0] for row in rows(dataset)] == ["c", "b", "a", "c"]
    assert list(dataset.readings.series) == [("a", "value"), ("b", "level"), ("c", "value")]


def test_a_folders_other_files_are_skipped_and_named(tmp_path):
    others = {
        "README.txt": "Hello",
        "labels.json": '{"a": []}',
        "sites.csv": "site,lat\na,5\n",
        "empty.csv": "",
    }
    dataset = read_folder(tmp_path, {"deep/a.csv": single(0, 1), **others})
    assert sensors(dataset) == ["a"]
    assert all(name.split(".")[0] in report(dataset) for name in others)


def test_a_short_second_sensor_is_not_merged_into_the_first(tmp_path):
    body = [f"{hour(n)},{key},{NOISE[n]}" for key, count in [("a", 100), ("b", 4)] for n in range(count)]
    assert sensors(read(tmp_path, lines("time,rig,level", *body))) == ["a", "b"]


def test_rows_copied_for_each_label_are_one_sensor(tmp_path):
    body = [f"{hour(n)},sky {(n // 5 + copy) % 6},{NOISE[n]}" for n in range(60) for copy in range(2)]
    assert sensors(read(tmp_path, lines("time,weather,level", *body))) == ["pump"]


def test_a_column_of_a_models_sensors_names_the_sensor_in_a_file_of_one(tmp_path):
    text = lines("Zeit,Kennung,temp", f"{hour(0)},B7,20.5", f"{hour(1)},B7,21")
    assert sensors(read(tmp_path, text)) == ["pump"]
    assert sensors(read(tmp_path, text, known_sensors=frozenset({"B7", "B8"}))) == ["B7"]


@pytest.mark.parametrize("asked", [(), ("load",)])
def test_inputs_are_read_as_flags_as_constants_and_beyond_the_last_reading(tmp_path, asked):
    text = lines("time,load,Holiday,day", f"{hour(0)},5.5,FALSE,1", f"{hour(1)},,TRUE,1")
    dataset = read(tmp_path, text, fields=asked, inputs=("holiday", "day"))
    assert [row[1::2] for row in rows(dataset)] == [
        ("load", 5.5),
        ("holiday", 0),
        ("day", 1),
        ("holiday", 1),
        ("day", 1),
    ]


def test_the_report_sets_inputs_apart_and_an_absent_one_is_refused(tmp_path):
    text = lines("time,load,temp,open", f"{hour(0)},5.5,1,yes", f"{hour(1)},,2,no")
    said = report(read(tmp_path, text, inputs=("TEMP",)))
    assert ("Fields: 'load' (" in said, "Known ahead: 'TEMP'" in said, "blank" in said) == (True, True, False)
    assert "'load', 'temp', 'open'" in refusal(tmp_path, text, fields=("load",), inputs=("price",))
    assert fields(read(tmp_path, text, inputs=("price",), inputs_may_lack=True)) == ["load", "temp"]


def test_in_triples_only_an_inputs_flags_are_numbers(tmp_path):
    body = [f"{hour(0)},a,{field},{value}" for field, value in [("load", 5), ("open", "on"), ("door", "on")]]
    dataset = read(tmp_path, lines("time,sensor,field,value", *body), inputs=("open",))
    assert [row[1::2] for row in rows(dataset)] == [("load", 5), ("open", 1)]
