"""Files that say which clock they are on."""

import pytest

from tests.models.datafile.reading import fields, lines, read, read_folder, report, times


def logged(header, *above, clocks=("2026-07-14 09:00",)):
    return lines(*above, f'"{header}",temp', *(f"{clock},{at}.5" for at, clock in enumerate(clocks)))


@pytest.mark.parametrize(
    ("header", "utc"),
    [
        ("Date Time, GMT-05:00", "14:00"),
        ("Date Time - GMT -0400", "13:00"),
        ("Time (UTC+5:30)", "03:30"),
        ("Time (UTC\u22123)", "12:00"),
        ("time_utc+1", "08:00"),
        ("Timestamp (+02:00)", "07:00"),
        ("Time (America/New_York)", "13:00"),
        ("Time (Etc/GMT+5)", "14:00"),
        ("Date-Time (EDT)", "13:00"),
        ("Date-Time (EST)", "14:00"),
        ("Date-Time (PST/PDT)", "16:00"),
        ("MTU (CET/CEST)", "07:00"),
        ("Time (GMT/BST)", "08:00"),
        ("datetime_beginning_ept", "13:00"),
        ("Timestamp (Eastern Standard Time)", "14:00"),
        ("Timestamp (Pacific Time)", "16:00"),
        ("Time (Central European Summer Time)", "07:00"),
        ("TimeUTC", "09:00"),
        ("wet bulb time", "09:00"),
        ("Time (yyyy-mm-dd)", "09:00"),
    ],
)
def test_a_header_names_the_zone(tmp_path, header, utc):
    assert times(read(tmp_path, logged(header))) == [f"2026-07-14T{utc}:00Z"]


@pytest.mark.parametrize("options", [{}, {"timezone": "Etc/GMT+5"}, {"timezone": "Asia/Tokyo"}])
def test_a_loggers_offset_holds_whatever_zone_is_given(tmp_path, options):
    text = lines(
        '\ufeff"Plot Title: Attic"',
        '"#","Date Time, GMT-05:00","Temp, °C","RH, %","Coupler Attached"',
        "1,02/20/26 11:00:00 AM,8.5,61.0,Logged",
        "2,02/20/26 12:00:00 PM,8.75,60.5,",
    )
    dataset = read(tmp_path, text, **options)
    assert (times(dataset)[::2], fields(dataset)) == (
        ["2026-02-20T16:00:00Z", "2026-02-20T17:00:00Z"],
        ["RH, %", "Temp, °C"],
    )
    assert "Time zone: UTC-05:00, from the header" in report(dataset)
    assert fields(read(tmp_path, text, fields=("Temp", "°C"))) == ["Temp, °C"]


def test_an_abbreviation_is_a_guess_that_gives_way(tmp_path):
    text = logged("Time (CST)")
    assert "UTC-06:00, from the header 'Time (CST)' (change with --timezone)" in report(read(tmp_path, text))
    for origin in "flag", "model":
        assert times(read(tmp_path, text, timezone="Asia/Shanghai", timezone_from=origin)) == ["2026-07-14T01:00:00Z"]
    assert times(read(tmp_path, text, timezone="Europe/Oslo", timezone_from="model")) == ["2026-07-14T15:00:00Z"]


def test_a_logger_keeps_its_summer_offset_into_winter(tmp_path):
    text = logged("Date-Time (EDT)", clocks=["2026-12-01 09:00"])
    assert times(read(tmp_path, text, timezone="America/New_York")) == ["2026-12-01T13:00:00Z"]


@pytest.mark.parametrize(
    "above",
    [
        ["# Time zone: Europe/Oslo"],
        ["Timezone,UTC+02:00"],
        ["All times are in CEST"],
        ["latitude,longitude,utc_offset_seconds,timezone", "59.9,10.7,7200,Europe/Oslo", ""],
        ["Source,City,Time Zone,Elevation", "made up,Oslo,2,23"],
    ],
)
def test_a_title_names_the_zone_unless_the_user_does(tmp_path, above):
    assert times(read(tmp_path, logged("time", *above))) == ["2026-07-14T07:00:00Z"]
    assert times(read(tmp_path, logged("time", *above), timezone="Asia/Tokyo")) == ["2026-07-14T00:00:00Z"]


def test_a_number_in_a_title_is_no_offset(tmp_path):
    assert times(read(tmp_path, logged("time", "Settling time in,5"))) == ["2026-07-14T09:00:00Z"]


def test_an_interval_names_the_zone_at_its_end(tmp_path):
    text = logged("MTU", clocks=["14.07.2026 09:00 - 14.07.2026 10:00 (CET/CEST)"])
    assert times(read(tmp_path, text)) == ["2026-07-14T07:00:00Z"]


def test_each_download_has_its_own_offset(tmp_path):
    files = {
        "attic.csv": logged("Date Time, GMT-05:00"),
        "attic (1).csv": logged("Date Time, GMT-04:00", clocks=["2026-07-14 11:00"]),
    }
    expected = ["2026-07-14T14:00:00Z", "2026-07-14T15:00:00Z"]
    dataset = read_folder(tmp_path, files)
    assert (times(dataset), list(dataset.readings.series)) == (expected, [("attic", "temp")])
    assert times(read(tmp_path, "".join(files.values()))) == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", ["2026-11-01 01:30 EDT", "2026-11-01 01:30 EST"]),
        ("time", ["01/11/2026 01:30:00 (EDT)", "01/11/2026 01:30:00 (EST)"]),
        ("time", ["Sun Nov 01 2026 01:30:00 GMT-0400 (Eastern Daylight Time)", "Sun Nov 01 2026 06:30:00 GMT+0000"]),
        ("date,time", ["2026-11-01,01:30 EDT", "2026-11-01,01:30 EST"]),
        ("datetime,tz_cd", ["2026-11-01 01:30,EDT", "2026-11-01 01:30,EST"]),
        ("time,utc_offset", ["2026-11-01 01:30,-4", "2026-11-01 01:30,-5"]),
        ("time,Time Zone", ["2026-11-01 01:30,America/New_York", "2026-11-01 01:30,America/New_York"]),
        ("local_time,utc_time", ["2026-11-01 01:30,2026-11-01 05:30", "2026-11-01 02:30,2026-11-01 06:30"]),
    ],
)
def test_rows_name_their_own_zones(tmp_path, header, cells):
    dataset = read(tmp_path, lines(f"{header},flow", f"{cells[0]},1.5", f"{cells[1]},2.5"), date_order="dmy")
    assert (times(dataset), fields(dataset)) == (["2026-11-01T05:30:00Z", "2026-11-01T06:30:00Z"], ["flow"])


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({}, "Time zone: UTC, by default (change with --timezone)"),
        ({"timezone": "Europe/Oslo"}, "Time zone: Europe/Oslo, from --timezone"),
        (
            {"timezone": "Europe/Oslo", "timezone_from": "model"},
            "Time zone: Europe/Oslo, the model's (change with --timezone)",
        ),
    ],
)
def test_the_report_says_where_the_zone_came_from(tmp_path, options, line):
    assert line in read(tmp_path, logged("time"), **options).report.lines()


def test_a_time_that_the_clocks_skipped_is_pointed_out(tmp_path):
    text = logged("time", clocks=["2026-03-29 01:30", "2026-03-29 02:30"])
    assert "fixed offset: '2026-03-29T02:30:00'" in report(read(tmp_path, text, timezone="Europe/Oslo"))
