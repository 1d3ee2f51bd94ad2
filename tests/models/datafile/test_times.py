from datetime import timedelta

import pytest

from tests.models.datafile.reading import fields, hour, lines, read, read_folder, refusal, report, rows, times, values

AFTERNOON = "2024-03-25T14:30:00Z"


def timed(cells, header="time"):
    return lines(f"{header},value", *(f"{cell},{at}" for at, cell in enumerate(cells)))


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25 14:30",
        "2024-03-25T16:30:00+02:00",
        "2024-03-25 09:30:00 -0500",
        "2024-03-25 14:30:00 UTC",
        "2024-03-25T14:30:00.000000000Z",
        "2024/3/25 14:30",
        "25/03/2024 14:30",
        "3/25/2024 2:30 PM",
        "25.03.24 14:30:00",
        "25-Mar-2024 14:30",
        '"Mon, 25 Mar 2024 14:30:00 GMT"',
        '"March 25, 2024 2:30pm"',
        "20240325T143000Z",
        "202403251430",
        "1711377000",
        "1711377000.0",
        "1711377000000",
        "1711377000000000",
        "1711377000000000999",
        "45376.60417",
    ],
)
def test_every_spelling_gives_the_same_instant(tmp_path, cell):
    assert times(read(tmp_path, timed([cell]))) == [AFTERNOON]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date,Time", ["25/03/2024,14:30:00", "25/03/2024,15:30:00"]),
        ("Time,Date", ["2:30 PM,2024-03-25", "3:30 PM,2024-03-25"]),
        ("Date,Time", ["25/03/2024,14.30.00", "25/03/2024,15.30.00"]),
        ("date,time", ["20240325,1430", "20240325,1530"]),
        ("date,hour,minute", ["2024-03-25,14,30", "2024-03-25,15,30"]),
        ("day,month,year,hour,minute", ["25,3,2024,14,30", "25,3,2024,15,30"]),
        ("YY,MM,DD,hh,mm", ["24,Mar,25,14,30", "24,Mar,25,15,30"]),
    ],
)
def test_a_time_may_span_columns(tmp_path, header, cells):
    for options in {}, {"time_column": header}:
        dataset = read(tmp_path, timed(cells, header), **options)
        assert (times(dataset), fields(dataset)) == ([AFTERNOON, "2024-03-25T15:30:00Z"], ["value"])


def test_a_heart_rate_beside_a_date_is_no_hour(tmp_path):
    dataset = read(tmp_path, lines("date,HR", "2024-03-10,61", "2024-03-11,64"))
    assert rows(dataset) == [("pump", "HR", hour(0), 61), ("pump", "HR", hour(24), 64)]


def test_nanoseconds_stay_exact_beside_a_blank(tmp_path):
    dataset = read(tmp_path, timed(["1711377000000000999", "", "1711377000000001999"]))
    assert times(dataset) == [AFTERNOON, "2024-03-25T14:30:00.000001Z"]


def test_offsets_win_over_the_time_zone_row_by_row(tmp_path):
    cells = [
        "2024-03-10T02:00:00+02:00",
        "2024-03-10 10:00",
        "2024-03-09T21:00:00-05:00",
        "2024-03-10T03:00Z",
    ]
    assert times(read(tmp_path, timed(cells), timezone="Asia/Tokyo")) == [hour(n) for n in range(4)]


def test_ambiguous_dates_need_an_order(tmp_path):
    text = timed(["01/01/2024", "01/02/2024"])
    message = refusal(tmp_path, text)
    assert all(part in message for part in ("line 3", "'01/02/2024'", "--date-order"))
    assert times(read(tmp_path, text, date_order="dmy"))[1] == "2024-02-01T00:00:00Z"
    assert times(read(tmp_path, text, date_order="mdy"))[1] == "2024-01-02T00:00:00Z"


@pytest.mark.parametrize("header", ["time", "date"])
def test_a_later_file_settles_the_date_order(tmp_path, header):
    files = {"a.csv": timed(["01/02/2024"]), "b.csv": timed(["01/13/2024"], header)}
    assert times(read_folder(tmp_path, files)) == ["2024-01-02T00:00:00Z", "2024-01-13T00:00:00Z"]


def test_a_two_digit_year_is_the_part_that_stays(tmp_path):
    for cells in [f"24-03-{day}" for day in range(13, 17)], [f"{day}-03-24" for day in range(13, 17)]:
        assert times(read(tmp_path, timed(cells)))[0] == "2024-03-13T00:00:00Z"


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "clocks", [["00:00", "01:00", "01:00", "02:00"], ["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"]]
)
def test_the_second_pass_through_a_repeated_hour_is_later(tmp_path, clocks, direction):
    body = [f"2024-10-27 {clock},{sensor},{at}" for at, clock in enumerate(clocks) for sensor in "ab"]
    dataset = read(tmp_path, lines("time,sensor,value", *body[::direction]), timezone="Europe/London")
    own = [row for row in rows(dataset) if row[0] == "b"]
    assert [row[3] for row in own] == list(range(len(clocks)))
    assert len({row[2] for row in own}) == len(clocks)
    assert own[-1][2] == "2024-10-27T02:00:00Z"


def test_impossible_times_are_counted(tmp_path):
    dataset = read(tmp_path, timed([hour(0), "9999-12-31", hour(1), "2024-02-30 10:00", hour(2), "7", hour(3)]))
    assert (values(dataset), dataset.report.unusable) == ([0, 2, 4, 6], 3)
    assert "'9999-12-31'" in report(dataset)


def test_two_plausible_time_columns_need_a_choice(tmp_path):
    text = timed([f"{hour(0)},{hour(1)}", f"{hour(1)},{hour(2)}"], "start,end")
    assert "--time-column" in refusal(tmp_path, text)
    assert times(read(tmp_path, text, time_column="END")) == [hour(1), hour(2)]
    assert "'start', 'end'" in refusal(tmp_path, text, time_column="middle")


def test_the_same_time_twice_needs_no_choice(tmp_path):
    dataset = read(tmp_path, timed([f"{hour(0)},1710028800", f"{hour(1)},1710032400"], "time,epoch"))
    assert (times(dataset), fields(dataset)) == ([hour(0), hour(1)], ["value"])


def test_rows_without_times_count_from_the_start_and_a_blank_keeps_its_step(tmp_path):
    start = {"start": "2024-03-10", "step": timedelta(hours=1)}
    assert times(read(tmp_path, lines("value", 5, "", 7), **start)) == [hour(0), hour(2)]
    long = read(tmp_path, lines("sensor,value", "a,1", "b,2", "a,3", "b,4"), **start)
    assert times(long) == [hour(0), hour(0), hour(1), hour(1)]
    assert "--step" in refusal(tmp_path, lines("value", 5), start="2024-03-10")


def test_a_temperature_called_t_is_no_time(tmp_path):
    assert "--start" in refusal(tmp_path, lines("T,p", *(f"{20 + n % 2}.5,{n}" for n in range(10))))
