"""Numbered hours, intervals, and days along a row, as grid operators, utilities and weather services write them."""

import numpy as np
import pytest

from tests.models.datafile.reading import fields, hour, lines, read, refusal, report, rows, sensors, times, values

HOURS = [(day, number) for day in (10, 11) for number in range(1, 25)]


@pytest.mark.parametrize("some", [HOURS, HOURS[21:26]], ids=["two days", "five rows"])
@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("time", "2024-03-{d} {h:02}:00"),
        ("time", "2024-03-{d}T{h:02}:00:00Z"),
        ("time", "2024-03-{d} {h}"),
        ("Hour Ending", "03/{d}/2024 {h:02}:00"),
        ("MESS_DATUM", "202403{d}{h:02}"),
        ("when", "202403{d}{h:02}"),
        ("when", "202403{d}{h:02}00"),
        ("time", "202403{d}{h:02}0000"),
        ("time", "2403{d}{h:02}"),
        ("time", "202403{d}:{h:02}00"),
        ("time", "202403{d}{h:02}:00"),
        ("Date,Hour", "2024-03-{d},{h}"),
        ("Date,Time", "2024-03-{d},{h:02}:00"),
        ("Date,Time", "202403{d},{h}00"),
        ("YYYYMMDD,HH", "202403{d},{h}"),
        ("YYYYMMDD,H", "202403{d},{h}"),
        ("OPR_DT,OPR_HR", "2024-03-{d},{h}"),
        ("Date,HE", "2024-03-{d},HE{h:02}"),
        ("Date,Hour Ending", "2024-03-{d},{h}"),
        ("Fecha,Hora", "2024-03-{d},{h}"),
        ("date,hhmm", "2024-03-{d},{h:02}00"),
        ("Year,Month,Day,Hour", "2024,3,{d},{h}"),
        ("Year,Month,Day,HE", "2024,3,{d},{h}"),
        ("Year,Month,Day,Hour,Minute", "2024,3,{d},{h},0"),
        ("Year,Month,Day,Hour,Minute", "2024,3,{d},{h},60"),
        ("Jahr,Monat,Tag,Stunde", "2024,3,{d},{h}"),
        ("Datum,Uhrzeit", "2024-03-{d},'{h:02}:00'"),
        ("Datum,Uhrzeit", "2024-03-{d},{h:02}:00 Uhr"),
        ("Date,Hour", "2024-03-{d}T00:00:00Z,{h}"),
        ("Date,Hour", "2024-03-{d}T00:00:00+00:00,{h}"),
        ("time", "03{d}2024{h:02}"),
        ("time", "202403{d}-{h:02}"),
        ("time", "202403{d}.{h:02}"),
        ("time", "202403{d}.{h:02}00"),
        ("time", "202403{d}{h:02}00Z"),
        ("time", "202403{d}{h:02}0000000"),
        ("time", "{d}-Mar-2024 {h}"),
        ("time", "2024年3月{d}日{h}時"),
    ],
)
def test_the_hour_24_ends_its_day(tmp_path, header, layout, some):
    body = [f"{layout.format(d=day, h=number)},{number * 1.5}" for day, number in some]
    dataset = read(tmp_path, lines(f"{header},load", *body), date_order="mdy")
    assert rows(dataset) == [("pump", "load", hour(24 * (day - 10) + n), n * 1.5) for day, n in some]


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("Nap,Ido", "2024-03-{d},{h}"),
        ("Year,DOY,Hour", "2024,{y},{h}00"),
        ("rig,stamp", "pump,202403{d}{h:02}"),
        ("time", "20240{y}{h:02}"),
    ],
)
def test_a_whole_day_of_hours_needs_no_usual_header(tmp_path, header, layout):
    body = [f"{layout.format(d=day, y=day + 60, h=number)},{number}.5" for day, number in HOURS]
    assert times(read(tmp_path, lines(f"{header},load", *body))) == [hour(n + 1) for n in range(48)]


def steps(dataset):
    return set(np.diff(dataset.readings.time) // 60_000_000)


@pytest.mark.parametrize("clock", ["{}", "{:02}:00"])
@pytest.mark.parametrize(("day", "hours"), [("11-01", [1, 2, *range(2, 25)]), ("03-08", [1, 2, *range(4, 25)])])
def test_hours_named_by_their_end_stay_an_hour_apart_when_clocks_change(tmp_path, day, hours, clock):
    body = [f"2026-{day},{clock.format(number)},{at}.5" for at, number in enumerate(hours)]
    dataset = read(tmp_path, lines("Date,Hour Ending,load", *body), timezone="America/Chicago")
    assert (steps(dataset), values(dataset)) == ({60}, [at + 0.5 for at in range(len(hours))])


@pytest.mark.parametrize(("name", "each"), [("Hour", 1), ("Settlement Period", 2)])
@pytest.mark.parametrize(("days", "length"), [(("03-28", "03-29", "03-30"), 23), (("10-24", "10-25", "10-26"), 25)])
def test_a_short_or_long_day_may_be_numbered_straight_through(tmp_path, name, each, days, length):
    counts = zip(days, (24, length, 24), strict=True)
    body = [f"2026-{day},{number + 1},{number}.5" for day, count in counts for number in range(count * each)]
    dataset = read(tmp_path, lines(f"Date,{name},price", *body), timezone="Europe/London")
    assert (steps(dataset), len(dataset.readings)) == ({60 // each}, len(body))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("header", "layout", "day", "hours"),
    [
        ("time", "2026{}{:02}", "1101", range(1, 26)),
        ("time", "2026{}{:02}", "0308", range(1, 24)),
        ("Date,Time", "2026{},{:02}:00", "1101", range(1, 26)),
        ("Date,HE", "2026{},{}", "1101", [1, 2, 25, *range(3, 25)]),
        ("Date,Hour", "2026{},{}", "1101", [1, "2A", "2B", *range(3, 25)]),
        ("Date (HE)", "2026{} {}", "1101", [1, 2, "2*", *range(3, 25)]),
    ],
)
def test_other_spellings_of_a_short_or_long_day(tmp_path, header, layout, day, hours, order):
    labels = [(day, number) for number in hours] + [(f"{int(day) + 1:04}", number) for number in range(1, 25)]
    body = [f"{layout.format(*label)},{at}.5" for at, label in enumerate(labels)]
    dataset = read(tmp_path, lines(f"{header},load", *body[::order]), timezone="America/Chicago")
    assert (steps(dataset), values(dataset)) == ({60}, [at + 0.5 for at in range(len(body))])


@pytest.mark.parametrize("order", [1, -1])
def test_quarters_named_by_their_end_stay_apart_when_clocks_go_back(tmp_path, order):
    labels = [(number, part) for number in [1, 2, *range(2, 25)] for part in range(1, 5)]
    body = [f"2026-11-01,{number},{part},{at}.5" for at, (number, part) in enumerate(labels)]
    dataset = read(tmp_path, lines("Date,Hour,Interval,price", *body[::order]), timezone="America/Chicago")
    assert (steps(dataset), values(dataset)) == ({15}, [at + 0.5 for at in range(100)])


def test_a_row_written_twice_at_the_end_of_the_repeated_hour_keeps_its_time(tmp_path):
    body = [f"2026-11-01 {clock},1.5" for clock in ("00:30", "01:00", "01:30", "01:00", "01:30", "02:00", "02:00")]
    dataset = read(tmp_path, lines("time,load", *body), timezone="America/Chicago")
    assert times(dataset)[-2:] == ["2026-11-01T08:00:00Z"] * 2


def test_twelfths_of_an_hour_are_exact(tmp_path):
    body = [f"2024-03-10,{number},{part},1.5" for number in range(1, 25) for part in range(1, 13)]
    assert set(np.diff(read(tmp_path, lines("Date,Hour,Interval,price", *body)).readings.time)) == {300_000_000}


def test_hours_are_counted_from_a_midnight_with_an_offset(tmp_path):
    body = [f"2024-03-{day}T00:00:00+01:00,{number},{number}.5" for day, number in HOURS]
    assert times(read(tmp_path, lines("Date,Hour,load", *body))) == [hour(n) for n in range(48)]


def test_a_file_may_end_during_a_short_or_long_day(tmp_path):
    def until_five(day):
        body = [f"2026-{day},{number},{number}.5" for number in range(1, 18)]
        return read(tmp_path, lines("Date,Hour,load", *body), timezone="Europe/Rome")

    assert steps(until_five("03-29")) == {60}
    assert "end early, read by the clock: '2026-10-25'" in report(until_five("10-25"))


@pytest.mark.parametrize("options", [{}, {"time_column": "Date,Period"}])
def test_periods_need_a_whole_day_to_show_their_length(tmp_path, options):
    def day(count):
        return lines("Date,Period,price", *(f"2026-03-29,{n + 1},{n * 7 % 5}.5" for n in range(count)))

    dataset = read(tmp_path, day(46), timezone="Europe/London", **options)
    assert (steps(dataset), times(dataset)[0]) == ({30}, "2026-03-29T00:30:00Z")
    assert "'Period' end at 30, which fills no day" in refusal(tmp_path, day(30), **options)
    assert "end at 23" in refusal(tmp_path, day(23), **options)
    assert len(sensors(read(tmp_path, day(30), sensor_column="Period"))) == 30


def twelve(minutes, half=True):
    return f"{(minutes // 60 - 1) % 12 + 1}:{minutes % 60:02}" + f" {'AP'[minutes // 720 % 2]}M" * half


@pytest.mark.parametrize(
    ("name", "first"),
    [
        (lambda n: f"HH{n + 1:02}", 30),
        (lambda n: f"hh_{n}", 0),
        (lambda n: f"{twelve(30 * n)} - {twelve(30 * n + 30)}", 0),
        (lambda n: f"{n // 2:02}:{n % 2 * 30:02} to {(n + 1) // 2:02}:{(n + 1) % 2 * 30:02}", 0),
        (lambda n: f"{n // 2:02}:{n % 2 * 30:02}\uff5e{(n + 1) // 2:02}:{(n + 1) % 2 * 30:02}", 0),
    ],
)
def test_more_names_of_a_rows_half_hours(tmp_path, name, first):
    body = [",".join([f"2024-03-{day}", *(f"{n}.5" for n in range(48))]) for day in (10, 11)]
    dataset = read(tmp_path, lines(",".join(["Date", *map(name, range(48))]), *body))
    assert (fields(dataset), steps(dataset), times(dataset)[0]) == (["value"], {30}, f"2024-03-10T00:{first:02}:00Z")


@pytest.mark.parametrize("dash", [" - ", "-"])
def test_an_interval_may_say_am_or_pm_only_at_its_end(tmp_path, dash):
    body = [f"2024-03-10,{twelve(60 * n, False)}{dash}{twelve(60 * n + 60)},{n}.5" for n in range(24)]
    assert times(read(tmp_path, lines("Date,Time,kWh", *body))) == [hour(n) for n in range(24)]


@pytest.mark.parametrize("midnight", ["", "T00:00:00+00:00"])
def test_the_time_of_a_days_maximum_is_not_its_time(tmp_path, midnight):
    body = [f"2024-03-{10 + n}{midnight},{n * 7 % 5}.5,1{n}:20" for n in range(5)]
    assert steps(read(tmp_path, lines("Date,Max temp,Time of max", *body))) == {1440}


def test_a_header_may_give_the_order_of_a_date(tmp_path):
    for header, first in ("MM/DD/YYYY", "2024-03-10T01:00:00Z"), ("dd/mm/yyyy", "2024-10-03T01:00:00Z"):
        body = [f"03/10/2024,{number:02}:00,{number}.5" for number in range(1, 25)]
        assert times(read(tmp_path, lines(f"Date ({header}),Time (HH:MM),load", *body)))[0] == first


@pytest.mark.parametrize(("hours", "first"), [(range(1, 25), 1), ([24, *range(1, 24)], 0)])
def test_a_quarter_past_24_is_where_its_row_stands(tmp_path, hours, first):
    body = [f"2024-03-{day} {h:02}:{minute},1.5" for day in (10, 11) for h in hours for minute in ("00", "15")]
    dataset = read(tmp_path, lines("time,load", *body))
    assert (times(dataset)[::2], steps(dataset)) == ([hour(first + n) for n in range(48)], {15, 45})


@pytest.mark.parametrize(("name", "numbers", "minutes"), [("H", range(6, 25, 6), 360), ("SP", range(1, 49), 30)])
def test_numbers_that_step_through_a_day_are_its_time(tmp_path, name, numbers, minutes):
    body = [f"2024-03-{day},{number},{number % 5}.5" for day in (10, 11) for number in numbers]
    dataset = read(tmp_path, lines(f"Date,{name},load", *body))
    assert (steps(dataset), times(dataset)[-1], fields(dataset)) == ({minutes}, hour(48), ["load"])


def test_the_hours_0_and_1_alone_are_no_fractions_of_a_day(tmp_path):
    text = lines("year,month,day,hour,load", "2024,3,10,0,1.5", "2024,3,10,1,2.5")
    assert times(read(tmp_path, text)) == [hour(0), hour(1)]


def test_a_legend_with_as_many_commas_as_the_rows_is_no_header(tmp_path):
    legend = "# HH : time (12 is noon, 24 is midnight, 5 ends at five, all in UT)", "# STN,YYYYMMDD,HH,T"
    dataset = read(tmp_path, lines(*legend, *(f"260,202403{day},{n},{n % 7}" for day, n in HOURS)))
    assert rows(dataset)[23] == ("260", "T", hour(24), 3)


def test_an_hour_25_that_the_zone_lacks_is_counted(tmp_path):
    dataset = read(tmp_path, lines("Date,Hour,price", *(f"2026-10-25,{n},{n}.5" for n in range(1, 26))))
    assert (len(dataset.readings), dataset.report.unusable) == (24, 1)
    assert "lacks: '2026-10-25' (change with --timezone)" in report(dataset)


def test_an_interval_divides_a_numbered_hour(tmp_path):
    body = [f"2024-03-10,{n // 4 + 1},{n % 4 + 1},{n}.5" for n in range(12)]
    dataset = read(tmp_path, lines("DeliveryDate,DeliveryHour,DeliveryInterval,price", *body))
    assert (times(dataset)[3], steps(dataset), fields(dataset)) == (hour(1), {15}, ["price"])


def test_hours_of_sunshine_are_no_time(tmp_path):
    body = [f"2024-03-{10 + n // 4},{'abcd'[n % 4]},{(n + n // 4) % 4 + 5},{n}.5" for n in range(20)]
    assert fields(read(tmp_path, lines("date,station,sun hours,temp", *body))) == ["sun hours", "temp"]


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("Time (UTC)", "10.03.2024 {a:02}:00 - 10.03.2024 {b:02}:00"),
        ("MTU", "10/03/2024 {a:02}:00:00 (UTC) - 10/03/2024 {b:02}:00:00 (UTC)"),
        ("time", "2024-03-10T{a:02}:00Z/2024-03-10T{b:02}:00Z"),
        ("time", "2024-03-10T{a:02}:00:00+00:00/PT1H"),
        ("time", "2024-03-10 {a:02}:00-{b:02}:00"),
        ("time", "2024-03-10 {a:02}:00 to {b:02}:00"),
        ("time", "10.03.2024 - {a:02}:00"),
        ("Date,Time", "2024-03-10,{a:02}:00-{b:02}:00"),
        ("Date,Period", "2024-03-10,{a:02}:00 \u2013 {b:02}:00"),
        ("Date,Hours", "2024-03-10,{a:02} - {b:02}"),
    ],
)
def test_an_interval_is_read_at_its_start(tmp_path, header, layout):
    body = [f"{layout.format(a=n, b=n + 1)},{n}.5" for n in range(24)]
    dataset = read(tmp_path, lines(f"{header},load", *body), date_order="dmy")
    assert rows(dataset) == [("pump", "load", hour(n), n + 0.5) for n in range(24)]


def test_an_offset_is_no_interval(tmp_path):
    dataset = read(tmp_path, lines("date,time,load", *(f"2024-03-10,{n:02}:00-05:00,{n}.5" for n in range(4))))
    assert times(dataset) == [hour(n + 5) for n in range(4)]


@pytest.mark.parametrize(
    ("labels", "first", "minutes"),
    [
        ([f"{n:02}:00-{n + 8:02}:00" for n in (0, 8, 16)], 0, 480),
        ([f"{n:02}:00" for n in range(24)], 0, 60),
        ([f"{n // 2 % 24}:{n % 2 * 30:02}" for n in range(1, 49)], 30, 30),
        ([f"H{n:02}" for n in range(1, 25)], 60, 60),
        ([str(n) for n in range(24)], 0, 60),
        ([f"Hour Ending {n}" for n in range(1, 25)], 60, 60),
        ([f"{n:02}00" for n in range(1, 25)], 60, 60),
        ([str(n) for n in range(1, 97)], 15, 15),
        ([f"{n % 12 or 12} {'AP'[n // 12]}M" for n in range(24)], 0, 60),
    ],
)
def test_a_day_along_a_row_is_one_series(tmp_path, labels, first, minutes):
    count = len(labels)
    body = [
        ";".join([meter, f"{day + 13}/03/2024", *(f"{day * count + n},5" for n in range(count)), "99"])
        for day in range(3)
        for meter in ("a", "b")
    ]
    dataset = read(tmp_path, lines(";".join(["Meter", "Day", *labels, "Total"]), *body))
    own = dataset.readings[dataset.readings.index == 0]
    assert (sensors(dataset), fields(dataset)) == (["a", "b"], ["value"])
    assert own.value.tolist() == [n + 0.5 for n in range(3 * count)]
    assert ((own.time // 60_000_000 - 19_795 * 1440) == first + minutes * np.arange(3 * count)).all()
    assert "'Total'" in report(dataset)


def test_a_row_may_leave_the_hours_empty_that_its_day_lacks(tmp_path):
    body = [f"2026-03-{day}" + ",1.5" * count + "," * (25 - count) for day, count in [(28, 24), (29, 23), (30, 24)]]
    dataset = read(tmp_path, lines("Date" + "".join(f",H{n + 1}" for n in range(25)), *body), timezone="Europe/Rome")
    assert (steps(dataset), len(dataset.readings)) == ({60}, 71)


def test_fields_keep_a_rows_columns_apart(tmp_path):
    text = lines("date,07:00,19:00", "2024-03-10,1,2", "2024-03-11,3,4")
    assert times(read(tmp_path, text)) == [hour(n) for n in (7, 19, 31, 43)]
    assert rows(read(tmp_path, text, fields=("07:00",)))[1] == ("pump", "07:00", hour(24), 3)


@pytest.mark.parametrize("header", ["temp 07:00,wind 07:00", "07:00 temp,19:00 wind", "07:00,19:00,rain"])
def test_daily_fields_with_times_in_their_names_stay_apart(tmp_path, header):
    body = [f"2024-03-1{day}" + f",{day}.5" * len(header.split(",")) for day in range(3)]
    assert fields(read(tmp_path, lines(f"date,{header}", *body))) == sorted(header.split(","))


def test_a_month_along_a_row_is_one_series(tmp_path):
    days = [f"d{n}" for n in range(1, 32)]
    body = [
        f"2024,{month}," + ",".join(f"{n}.5" if n < count else "" for n in range(31))
        for month, count in [(2, 29), (3, 31)]
    ]
    dataset = read(tmp_path, lines(",".join(["year", "month", *days]), *body))
    assert (steps(dataset), len(dataset.readings), times(dataset)[38]) == ({1440}, 60, hour(0))


def test_decimals_that_go_beyond_the_hours_are_fractions_of_the_day(tmp_path):
    body = [f"{20240310 + n // 24 + n % 24 / 24:.5f},{n}.5" for n in range(30)]
    assert times(read(tmp_path, lines("time,load", *body))) == [hour(n) for n in range(30)]


@pytest.mark.parametrize("number", [7, 24])
@pytest.mark.parametrize("name", ["Hour", "HE"])
def test_a_daily_reading_is_at_the_hour_that_every_row_names(tmp_path, name, number):
    body = [f"2024-03-{10 + day},{number},{day}.5" for day in range(4)]
    dataset = read(tmp_path, lines(f"Date,{name},load", *body))
    assert rows(dataset) == [("pump", "load", hour(24 * day + number), day + 0.5) for day in range(4)]


@pytest.mark.parametrize("prefix", ["KWH_", "MW", "Interval "])
def test_a_days_hours_may_be_headed_by_their_unit(tmp_path, prefix):
    header = ",".join(["Date", *(f"{prefix}{n}" for n in range(1, 25))])
    body = [",".join([f"2024-03-{10 + day}", *(f"{24 * day + n}.5" for n in range(1, 25))]) for day in range(2)]
    assert rows(read(tmp_path, lines(header, *body))) == [("pump", "value", hour(n), n + 0.5) for n in range(1, 49)]
