"""Units in cells, as dashboards export them."""

import pytest

from statecast_models.core.errors import InputError
from tests.models.datafile.reading import fields, hour, lines, read, read_folder, refusal, report, rows, sensors, values


def column(cells, header="Power", separator=",", first=0):
    return lines(f"Time{separator}{header}", *(f'{hour(n)}{separator}"{cell}"' for n, cell in enumerate(cells, first)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["850 W", "1.1 kW", "-2.5 MW", "12 mW", "0"], [850, 1100, -2.5e6, 0.012, 0]),
        (["850W", "1.1kW"], [850, 1100]),
        (["850\xa0Wh", "1,1\u202fkWh"], [850, 1100]),
        (["1,250.5 kW", "2 MW"], [1_250_500, 2e6]),
        (["512 B", "1.5 KiB", "2 MB"], [512, 1536, 2e6]),
        (["800 kb/s", "1.2 Mb/s"], [8e5, 1.2e6]),
        (["250 ms", "1.5 s", "2 min", "1 hour"], [0.25, 1.5, 120, 3600]),
        (["950", "990", "1.2 K", "3 Mil"], [950, 990, 1200, 3e6]),
        (["950 req/s", "1.2K req/s"], [950, 1200]),
        (["1013 hPa", "1009.5 hPa"], [1013, 1009.5]),
        (["293.5 K", "294 K"], [293.5, 294]),
        (["12 µg/m3", "14 µg/m3"], [12, 14]),
        (["3 widgets", "4 widgets"], [3, 4]),
        (["21.5 °C", "22"], [21.5, 22]),
        (["21.5C", "22C"], [21.5, 22]),
        (["512B", "800B"], [512, 800]),
        (["45%H", "46.5%H"], [45, 46.5]),
        (["850M", "1.5G"], [8.5e8, 1.5e9]),
        (["850", "900", "700", "1.2K", "1.3M"], [850, 900, 700, 1200, 1.3e6]),
        (["800 p/s", "2 kp/s"], [800, 2000]),
        (["900 GH/s", "1 TH/s"], [9e11, 1e12]),
    ],
)
def test_a_series_ends_in_one_unit(tmp_path, cells, expected):
    dataset = read(tmp_path, column(cells))
    assert (values(dataset), dataset.report.unusable) == (expected, 0)


@pytest.mark.parametrize(
    ("cells", "both"),
    [
        (["5 W", "6 W", "2 kWh"], "'W' and 'kWh'"),
        (["21 °C", "70 °F"], "'°C' and '°F'"),
        (["900", "950", "1.2 kW"], "no unit and 'kW'"),
        (["5 W", "6 W", "2 hp"], "'W' and 'hp'"),
        (["5 W", "6 W", "1.2kWatt"], "'W' and 'kWatt'"),
        (["5 mph", "6 km/h"], "'mph' and 'km/h'"),
        (["900 MFLOPS", "2 GFLOPS"], "'MFLOPS' and 'GFLOPS'"),
        (["900 cans/min", "2 crates/min"], "'cans/min' and 'crates/min'"),
    ],
)
def test_units_that_do_not_convert_are_both_named(tmp_path, cells, both):
    message = refusal(tmp_path, column(cells))
    assert all(part in message for part in (both, "line 2", repr(cells[-1])))


def test_the_user_or_the_header_chooses_the_unit(tmp_path):
    cells = ["500 W", "1.5 kW"]
    assert "Unit of 'Power': 'W', converted from: 'kW' (change with --units)" in report(read(tmp_path, column(cells)))
    assert values(read(tmp_path, column(cells), units=("MiB", "kW"))) == [0.5, 1.5]
    assert values(read(tmp_path, column([*cells, "2"], "Power (kW)"))) == [0.5, 1.5, 2]


def test_files_with_other_columns_end_in_the_same_unit(tmp_path):
    files = {"a/1.csv": column(["2 kW"]), "b/1.csv": lines("Time,Power,Note", f"{hour(1)},500 W,calm")}
    assert values(read_folder(tmp_path, files)) == [2, 0.5]


def test_each_sensor_of_a_long_file_has_its_own_kind_of_unit(tmp_path):
    cells = [("grid", "900 W"), ("room", "21 °C"), ("grid", "1.2 kW"), ("room", "22 °C")]
    text = lines("Series;Time;Value", *(f"{name};{hour(n // 2)};{cell}" for n, (name, cell) in enumerate(cells)))
    assert values(read(tmp_path, text)) == [900, 21, 1200, 22]


def test_a_column_of_units_converts_only_a_series_that_has_several(tmp_path):
    cells = ["a,900,W", "b,2,kW", "a,1.2,kW", "b,3,kW"]
    text = lines("time,sensor,value,unit", *(f"{hour(n // 2)},{cell}" for n, cell in enumerate(cells)))
    assert values(read(tmp_path, text)) == [900, 2, 1200, 3]
    flickering = lines("time,power,unit", *(f"{hour(n)},{'1.25,kW' if n % 2 else '950,W'}" for n in range(60)))
    assert rows(read(tmp_path, flickering))[:2] == [("pump", "power", hour(0), 950), ("pump", "power", hour(1), 1250)]


@pytest.mark.parametrize("header", ["power,power unit,volt", "power,Unit,volt", "power,,volt"])
def test_a_column_of_units_belongs_to_the_numbers_before_it(tmp_path, header):
    body = [f"{hour(n)},{'1.25,kW' if n % 2 else '950,W'},{n % 3}" for n in range(60)]
    dataset = read(tmp_path, lines(f"time,{header}", *body))
    assert (sensors(dataset), values(dataset)[:4]) == (["pump"], [950, 0, 1250, 1])


@pytest.mark.parametrize("units", [("C", "F"), ("W", "hp")])
def test_a_column_of_units_that_do_not_convert_is_refused(tmp_path, units):
    body = [f"{hour(n)},{n}.5,{units[n // 4]}" for n in range(8)]
    assert "{!r} and {!r}".format(*units) in refusal(tmp_path, lines("time,value,unit", *body))


@pytest.mark.parametrize(("cell", "named"), [("70 °F", "'°F'"), ("70", "no unit")])
def test_files_with_other_columns_may_not_mix_units(tmp_path, cell, named):
    files = {"a.csv": column(["2 kW"]), "b.csv": lines("Time,Power,Note", f"{hour(1)},{cell},calm")}
    with pytest.raises(InputError, match=f"'kW' in .*a.csv' and {named} in .*b.csv'"):
        read_folder(tmp_path, files, sensor="grid")


def test_flags_in_a_column_with_no_name_are_no_units(tmp_path):
    assert values(read(tmp_path, lines("time,level,", f"{hour(0)},1.5,V", f"{hour(1)},2.5,N"))) == [1.5, 2.5]


def test_quantities_under_a_sensors_header_are_readings(tmp_path):
    body = [f"{hour(n)},{n % 3 + 1}00 W,{n % 3}.5" for n in range(60)]
    assert fields(read(tmp_path, lines("time,Meter,temp", *body))) == ["Meter", "temp"]


@pytest.mark.parametrize("labels", [["1A", "2B"], ["3F", "4F"], ["1 North", "2 South"]])
def test_labels_that_look_like_quantities_are_text(tmp_path, labels):
    body = [f"{hour(n)},{labels[n // 2]},{n}.5" for n in range(4)]
    assert fields(read(tmp_path, lines("time,bay,level", *body))) == ["level"]


def test_a_point_before_three_digits_needs_a_choice_with_a_unit_too(tmp_path):
    assert "--decimal" in refusal(tmp_path, column(["950 W", "1.234 kW"], separator=";"))


def test_a_flag_on_a_number_is_no_unit(tmp_path):
    dataset = read(tmp_path, column(["1.5", "2.5", "0.5s", "3.5", "7 E"]))
    assert (values(dataset), dataset.report.unusable) == ([1.5, 2.5, 3.5], 2)


@pytest.mark.parametrize("header", ["sensor", "rig"])
@pytest.mark.parametrize("keys", [["1A", "2A"], ["10 m", "20 m"], ["1 North", "2 South"]])
def test_names_that_look_like_quantities_stay_names(tmp_path, header, keys):
    dataset = read(
        tmp_path, lines(f"time,{header},level", *(f"{hour(n // 2)},{keys[n % 2]},{n * 7 % 5}.5" for n in range(20)))
    )
    assert (sensors(dataset), fields(dataset)) == (keys, ["level"])
