"""What loggers, dashboards and browsers do to a file and its name."""

import pytest

from tests.models.datafile.reading import fields, hour, lines, read, read_folder, refusal, report, rows, sensors, values


def download(first, count=6, lift=0):
    return lines("time,value", *(f"{hour(n)},{n + lift}.5" for n in range(first, first + count)))


@pytest.mark.parametrize(
    "stamp",
    [
        "-2024-03-{d} {h}_42_19",
        "-2024-03-{d}_{h}-42",
        "_2024-03-{d}T{h}_42_19.123Z",
        "_2024-03-{d}T{h}-42-19+0100",
        " 2024-03-{d} {h}_42_19 EDT (Data EDT)",
        " 2024-03-{d} {h}_42_19 -0500",
        " 2024-03-{d} at {h}.42.19",
        "-3_{d}_2024, {h}_42_19\u202fAM",
        "_{d}-03-2024_{h}h42",
        "_{d}.03.2024 {h}.42",
        "_{d}Mar2024_{h}4219",
        " March {d}, 2024 {h}-42 PM",
        "_202403{d}{h}42",
        "_202403{d}{h}4219",
        "_202403{d}_{h}42",
        "_2024-03-{d}-{h}42",
        "_2403{d}_{h}4219",
        "_03{d}2024_{h}42",
        "_{d}-03-24 {h}-42-19",
        "_17101{d}{h}0",
        "_17101{d}{h}0123",
        "_2024-03-01_to_2024-03-{d}",
        "_20240301-202403{d}",
        " Wed Mar {d} 2024 {h}_42_19 GMT+0100",
        "_2403{d}",
        "_2024-03-{d}T{h}%3A{d}%3A19",
        " 2024 03 {d} {h} 42 19",
        "_{d}-Mar-24_{h}-42",
        "_Mar-{d}-2024_{h}42AM",
        "_3-{d}-2024_{h}-4-9",
        "_202403{d}{h}4219123",
        "_{h}-42-19_2024-03-{d}",
        " 2024-03-{d} um {h}.42.19",
        "_2024年03月{d}日{h}時42分",
        "_Wed Mar {d} {h}_42_19 UTC 2024",
        " ({h})",
        "_2024-03-{d}T{h}_42_19-0500",
        "_2024-03-{d}T{h}-42-19-05-00",
        "_202403{d}T{h}4219-0400",
        " 2024-03-{d}t{h}_42_19z",
        "-2024-03-{d}, {h}_42_19 a.m.",
        "_Wed Mar {d} 2024 {h}_42_19 GMT+0100 (Central European Standard Time)",
        "_Wed, {d} Mar 2024 {h}_42_19 GMT",
        "-{d}. 3. 2024 {h}_42_19",
        " March {d}th 2024, {h}_42_19 pm",
        " Mar {d}, 2024 @ {h}_42_19.000",
        "-2024. 3. {d}. 오전 {h}_42_19",
    ],
)
def test_downloads_that_differ_in_their_date_and_time_are_one_sensor(tmp_path, stamp):
    files = {f"tank 7{stamp.format(d=13 + n, h=10 + n)}.csv": download(4 * n) for n in range(3)}
    dataset = read_folder(tmp_path, files)
    assert (sensors(dataset), sorted(set(values(dataset)))) == (["tank 7"], [n + 0.5 for n in range(14)])


@pytest.mark.parametrize("name", ["{day}_{n}", "line-1-{n}-{day}", "line_{n}_{day}_1011", "Marker {n} {day}"])
def test_a_sensors_number_beside_a_date_is_kept(tmp_path, name):
    files = {name.format(n=n, day=f"2024-03-1{day}") + ".csv": download(6 * day) for n in (11, 12) for day in (0, 1)}
    assert len(sensors(read_folder(tmp_path, files))) == 2


def test_the_report_tells_of_joined_downloads_and_of_tables_that_disagree(tmp_path):
    files = {"tank.csv": download(0), "tank (1).csv": download(6)}
    assert "rename them): 'tank (1)'" in report(read_folder(tmp_path, files))
    joined = "Fridge " + download(0) + "Fridge time,value,door\n" + download(0, lift=9).removeprefix("time,value\n")
    assert "may each be several sensors: 'pump'" in report(read(tmp_path, joined))


def test_a_browsers_copies_are_one_sensor_and_a_model_knows_a_lone_one(tmp_path):
    files = {"tank.csv": download(0), "tank (1).csv": download(6), "tank - Copy.csv": download(0)}
    assert sensors(read_folder(tmp_path, files)) == ["tank"]
    assert sensors(read(tmp_path, download(0), "tank (1).csv")) == ["tank (1)"]
    assert sensors(read(tmp_path, download(0), "tank (1).csv", known_sensors=frozenset({"tank"}))) == ["tank"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pump ({}).csv", "pump ({})"),
        ("pump_20240310_100{}.csv", "pump_100{}"),
        ("pump_171000000{}.csv", "pump_171000000{}"),
    ],
)
def test_numbered_sensors_that_disagree_about_one_time_stay_apart(tmp_path, name, expected):
    files = {name.format(n): download(0, lift=50 * n) for n in (1, 2)}
    assert sensors(read_folder(tmp_path, files)) == [expected.format(n) for n in (1, 2)]


def test_downloads_on_both_sides_of_a_clock_change_are_one_sensor(tmp_path):
    files = {"tank 2024-03-09 10_42_19-0500.csv": download(0), "tank 2024-03-11 09_10_11-0400.csv": download(4)}
    assert sensors(read_folder(tmp_path, files)) == ["tank"]


def test_a_word_after_a_time_is_no_part_of_it(tmp_path):
    assert sensors(read(tmp_path, download(0), "pump_2024-03-10 10_42_19_amps.csv")) == ["pump_amps"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (lambda n, first: f"0,{n * 7 % 5 + first}.5", ["meter_1710000000", "meter_1710000004"]),
        (lambda n, first: f"{n * 7 % 5}.5,{n * 3 % 7 + first}.5", ["meter_1710000000", "meter_1710000004"]),
        (lambda n, first: f"{n - first}.5,1.5", ["meter_1710000000", "meter_1710000004"]),
        (lambda n, first: f"{n - first}.5,{n * 7 % 5}.5", ["meter"]),
        (lambda n, first: f"{(n - first) * 3.147:.2f},{n * 7 % 5}.5", ["meter"]),
        (lambda n, first: f"{first}.5,{n * 7 % 5}.5", ["meter"]),
        (lambda n, first: f"{n * 7 % 5}.5,{'2.5' if first else ''}", ["meter"]),
    ],
    ids=["a constant", "one shared", "a total alone", "a total", "a rounded total", "an average", "one filled later"],
)
def test_every_column_has_a_say_in_whether_files_are_one_sensors(tmp_path, cells, expected):
    files = {
        f"meter_171000000{first}.csv": lines(
            "time,a,b", *(f"{hour(n)},{cells(n, first)}" for n in range(first, first + 12))
        )
        for first in (0, 4)
    }
    dataset = read_folder(tmp_path, files)
    assert (sensors(dataset), "their values differ" in report(dataset)) == (expected, len(expected) > 1)


def test_a_copy_that_disagrees_is_named(tmp_path):
    files = {"tank.csv": download(0), "tank (1).csv": download(0, lift=9)}
    assert "their values differ: 'tank (1)'" in report(read_folder(tmp_path, files))


def test_between_spaces_a_time_is_one_column_and_a_short_row_is_counted(tmp_path):
    body = [f"2024-03-10 0{n}:00:00  {'' if n == 2 else f'2{n}.5':>4}  5{n}.5" for n in range(5)]
    dataset = read(tmp_path, lines("Time                 Temp  RH", *body), "pump.txt")
    assert rows(dataset)[-4:] == [
        ("pump", name, hour(n), base + n) for n in (3, 4) for name, base in (("Temp", 20.5), ("RH", 50.5))
    ]
    assert (len(dataset.readings), "fewer cells than the header: 1" in report(dataset)) == (8, True)


@pytest.mark.parametrize(("last", "gap"), [("51.5", "NA"), ("OK", "")])
def test_between_spaces_a_marked_gap_or_an_absent_remark_loses_no_row(tmp_path, last, gap):
    body = [f"{hour(n)} 2{n}.5 {gap if n == 2 else last}" for n in range(5)]
    dataset = read(tmp_path, lines("Time Temp Other", *body), "pump.txt", fields=("Temp",))
    assert values(dataset) == [20.5 + n for n in range(5)]


def test_a_counter_is_known_after_some_rows_were_deleted(tmp_path):
    body = [f"{n + 1},{hour(n)},{n * 7 % 5}.5" for n in range(40) if n % 3 != 2]
    assert fields(read(tmp_path, lines("Cellar,Time,temp", *body))) == ["temp"]


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize(
    "logger", ["Cold store", "Sensor 1", "Logger", "Room", "Sensor", "20417", "Timeshed", "Reading"]
)
def test_a_loggers_counter_and_serial_number_are_no_fields(tmp_path, logger, count):
    body = [f"{n + 4},{hour(n)},{n % 3}.5,{60 + n * 7 % 5}{',010032184' * (n == 0)}" for n in range(count)]
    dataset = read(tmp_path, lines(f"{logger},Time,Celsius(°C),Humidity(%rh),Serial Number", *body))
    assert (sensors(dataset), fields(dataset)) == (["pump"], ["Celsius(°C)", "Humidity(%rh)"])
    assert (len(dataset.readings), dataset.report.unusable) == (2 * count, 0)
    assert f"Left out, counts rows: {logger!r} (change with --fields)" in report(dataset)


@pytest.mark.parametrize(("logger", "every"), [("Cellar", 6), ("Cellar, north", 1)])
def test_a_counter_may_skip_rows_or_have_a_comma_in_its_name(tmp_path, logger, every):
    body = [f"{n * every + 1},{hour(n)},{n % 3}.5" for n in range(12)]
    assert rows(read(tmp_path, lines(f"{logger},Time,temp", *body)))[:2] == [
        ("pump", "temp", hour(n), n + 0.5) for n in range(2)
    ]


def test_a_counter_starts_again_in_each_download(tmp_path):
    def file(first):
        return lines(
            "Cellar,Time,temp,Unit no", *(f"{n + 1},{hour(first + n)},{n % 2}.5{',4711' * (n == 0)}" for n in range(4))
        )

    dataset = read_folder(tmp_path, {"cellar_2024-03-10.csv": file(0), "cellar_2024-03-11.csv": file(4)})
    assert list(dataset.readings.series) == [("cellar", "temp")]


def test_numbered_sensors_in_the_first_column_are_no_counter(tmp_path):
    body = [f"{n % 12 + 1},{1710028800 + 600 * (n // 12) + n % 12},{n * 7 % 5}.5" for n in range(60)]
    assert len(sensors(read(tmp_path, lines("sensor,time,level", *body)))) == 12


def entity(name, cells, first=0):
    return [f"{name},{cell},{hour(n)}" for n, cell in enumerate(cells, first)]


def test_one_entity_names_the_sensor_of_every_download(tmp_path):
    head = "entity_id,state,last_changed"
    files = {
        "history.csv": lines(head, *entity("sensor.loft", [1.5, 2])),
        "older.csv": lines(head, *entity("sensor.loft", [3], 2)),
    }
    assert rows(read_folder(tmp_path, files))[2] == ("sensor.loft", "state", hour(2), 3)
    assert sensors(read(tmp_path, files["history.csv"], sensor="loft")) == ["loft"]
    assert sensors(read(tmp_path, files["history.csv"], "history.csv", known_sensors=frozenset({"history"}))) == [
        "history"
    ]


def test_switches_do_not_hide_a_sensor_with_numbers(tmp_path):
    body = entity("switch.fan", ["on", "off"] * 20) + entity("sensor.loft", [1.5, "unavailable", 2.5])
    dataset = read(tmp_path, lines("entity_id,state,last_changed", *body))
    assert (sensors(dataset), values(dataset), dataset.report.unusable) == (["sensor.loft"], [1.5, 2.5], 41)
    assert "--fields" in refusal(tmp_path, lines("entity_id,state,last_changed", *body[:40]))


@pytest.mark.parametrize("twin", ["Süd\xa0pump", "Süd  pump", "Süd pump\0", "Süd pump\u200b", "Su\u0308d pump"])
def test_names_that_look_the_same_are_one_sensor(tmp_path, twin):
    dataset = read(tmp_path, lines("sensor,time,value", f"{twin},{hour(0)},1", f"Süd pump,{hour(1)},2"))
    assert (sensors(dataset), values(dataset)) == (["Süd pump"], [1, 2])
    assert "looks the same" in report(dataset)


def test_names_that_differ_in_case_are_pointed_out(tmp_path):
    dataset = read(tmp_path, lines("sensor,time,value", f"Pump,{hour(0)},1", f"pump,{hour(1)},2"))
    assert "only in letter case: 'Pump', 'pump'" in report(dataset)


def flux(field, tags, series, count):
    head = f",result,table,_start,_stop,_time,_value,_field,_measurement,{tags}"
    body = [
        f",,{at},{hour(0)},{hour(400)},{hour(n)},{at + n}.5,{field},m,{key}"
        for at, key in enumerate(series)
        for n in range(count)
    ]
    return lines("#group,false,false,true,true,false,false,true,true,true", "#default,_result,,,,,,,,", head, *body, "")


@pytest.mark.parametrize("count", [3, 150])
@pytest.mark.parametrize("options", [{}, {"sensor_column": "host"}])
def test_each_of_influxs_blocks_is_read_under_its_own_header(tmp_path, count, options):
    text = flux("free", "host", ["a", "b"], count) + flux("idle", "cpu,host", ["all,a", "all,b"], count)
    dataset = read(tmp_path, text + flux("used", "host", ["a"], count), **options)
    assert list(dataset.readings.series) == [("a", "free"), ("a", "idle"), ("a", "used"), ("b", "free"), ("b", "idle")]
    assert (len(dataset.readings), dataset.report.unusable) == (5 * count, 0)


def test_the_mend_for_blocks_with_more_tags_works(tmp_path):
    text = flux("free", "host", ["a"], 9) + flux("idle", "cpu,host", ["c0,a", "c1,a"], 9)
    assert "--sensor-column 'host,cpu'" in refusal(tmp_path, text)
    assert sensors(read(tmp_path, text, sensor_column="host,cpu")) == ["a", "a/c0", "a/c1"]


@pytest.mark.parametrize(
    "second", ["time,temp,rpm|{},21.5,950", "time,rpm,temp|{},950,21.5", "rpm,temp,time|950,21.5,{}"]
)
def test_exports_joined_end_to_end_keep_their_columns(tmp_path, second):
    head, row = second.split("|")
    text = lines(
        "Pump log", "time,temp,rpm", f"{hour(0)},20.5,900", "Pump log", head, row.format(hour(1)), row.format("?")
    )
    dataset = read(tmp_path, text)
    assert sorted(row[1::2] for row in rows(dataset)) == [("rpm", 900), ("rpm", 950), ("temp", 20.5), ("temp", 21.5)]
    assert "Rows with no usable time: 1 (first: " in report(dataset)
    assert "line 7" in report(dataset)


@pytest.mark.parametrize("missing", [(), ("MM",)])
def test_spaces_separate_lines_that_end_in_text(tmp_path, missing):
    head = "#YY  MM DD hh mm WSPD  GST   PRES TIDE", "#yr  mo dy hr mn  m/s  m/s    hPa   ft"
    text = lines(*head, "2024 03 10 01 00  5.5   MM 1009.1   MM", "2024 03 10 00 00  4.5   MM 1009.8   MM")
    assert rows(read(tmp_path, text, missing=missing))[:2] == [
        ("pump", "WSPD", hour(0), 4.5),
        ("pump", "PRES", hour(0), 1009.8),
    ]


def test_a_code_for_no_reading_is_pointed_out(tmp_path):
    text = lines("time,temp", f"{hour(0)},4.5", f"{hour(1)},-999")
    assert "'temp' (change with --missing -999)" in report(read(tmp_path, text))
    assert "Cells that are blank or --missing: 1" in report(read(tmp_path, text, missing=("-999",)))


def test_downloads_named_by_their_day_and_hour_are_one_sensor(tmp_path):
    files = {"tank_20240310_09.csv": download(0), "tank_20240311_17.csv": download(6)}
    assert sensors(read_folder(tmp_path, files)) == ["tank"]
