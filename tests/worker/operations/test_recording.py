"""From batches to a file, and back through the reader that `train` uses."""

import pytest

from statecast.operations.record import Recorder
from statecast.operations.record_file import record_file
from statecast_models.core.errors import InputError
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files
from tests.support.models import HOUR
from tests.worker.formats.writers import TEN, Point, batch, decoder, flat, writer

NAMES = {
    "awkward": (['cpu,host="a b"', "007", "NA", "é\n;", "-1"], ["value", "Temp", "temp", "time", "1", "null"]),
    "one": (["7"], ["value"]),
    "numbers": (["1", "2.0"], ["1", "02"]),
    "dates": (["2026-03-01", "2026-03-02"], ["latitude", "id"]),
}


def recorded(path, messages, since=None, zone="UTC"):
    with record_file(path) as write:
        recorder = Recorder(decoder("json", zone=zone), since, write)
        assert not recorder.take(messages).offsets
    found = read_files([path], DataOptions()).readings
    columns = zip(found.index.tolist(), found.time.tolist(), found.value.tolist(), strict=True)
    return sorted((*found.series[index], time, value) for index, time, value in columns), recorder


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_the_file_gives_the_workers_names_times_and_values(tmp_path, monkeypatch, suffix, names):
    monkeypatch.setattr("statecast.operations.record_file._ROWS", 1)
    sensors, fields = NAMES[names]
    points = [
        Point(
            sensor, TEN + step * HOUR + step, {field: (step + 1) / 3 * 10**place for place, field in enumerate(fields)}
        )
        for step in range(5)
        for sensor in sensors
    ]
    found, recorder = recorded(tmp_path / f"history.{suffix}", batch(*(writer("json")([one]) for one in points)))
    assert (found, recorder.warnings()) == (sorted(flat(points)), [])


@pytest.mark.parametrize("minutes", [["00"], ["00", "30"], ["00", "15", "30", "45"]], ids=len)
def test_both_passes_through_a_repeated_hour_are_kept(tmp_path, minutes):
    times = [f"2026-10-25T{hour}:{minute}" for hour in ("01", "02", "02", "03") for minute in minutes]
    messages = batch(*({"time": time, "value": value} for value, time in enumerate(times)))
    found, _ = recorded(tmp_path / "history.parquet", messages, zone="Europe/Berlin")
    assert [(time - found[0][2], value) for *_, time, value in found] == [
        (n * HOUR // len(minutes), n) for n in range(len(times))
    ]


def test_old_messages_nulls_and_unreadable_ones_are_left_out_and_the_last_are_reported(tmp_path):
    messages = batch({"value": 1}, b"{", {"value": 2}, {"value": None}, b"{", {"sensor": " padded", "value": 3})
    messages.timestamps[:2] = [5, 5]
    found, recorder = recorded(tmp_path / "history.csv", messages, since=6)
    assert found == [("keyed", "value", TEN, 2), ("padded", "value", TEN, 3)]
    unreadable, padded = recorder.warnings()
    assert unreadable.startswith("Left out 1 unreadable messages (malformed), such as readings[0] offset 4: not a JSON")
    assert "' padded'" in padded


def test_a_formula_never_reaches_a_csv_and_the_older_file_stays(tmp_path):
    (path := tmp_path / "history.csv").write_text("older")
    with pytest.raises(InputError, match=r"as a formula: record to \.parquet"):
        recorded(path, batch({"sensor": "=1+1", "value": 1}))
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "older")
