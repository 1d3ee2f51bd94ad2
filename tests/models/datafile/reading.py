"""Writes small files and reads them back as plain tuples."""

import pytest

from statecast_models.core.clock import format_times
from statecast_models.core.errors import InputError
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [folder / name for name in files]


def read(folder, content, name="pump.csv", **options):
    return read_files(write(folder, {name: content}), DataOptions(**options))


def read_folder(folder, files, **options):
    write(folder, files)
    return read_files([folder], DataOptions(**options))


def refusal(folder, content, name="pump.csv", **options):
    with pytest.raises(InputError) as caught:
        read(folder, content, name, **options)
    assert str(caught.value).isprintable()
    return str(caught.value)


def rows(dataset):
    """(sensor, field, time, value) for each reading."""
    readings = dataset.readings
    columns = zip(readings.index, format_times(readings.time), readings.value, strict=True)
    return [(*readings.series[index], time, float(value)) for index, time, value in columns]


def times(dataset):
    return format_times(dataset.readings.time)


def values(dataset):
    return dataset.readings.value.tolist()


def sensors(dataset):
    return sorted({series.sensor for series in dataset.readings.series})


def fields(dataset):
    return sorted({series.field for series in dataset.readings.series})


def report(dataset):
    return "\n".join(dataset.report.lines())


def lines(*parts):
    return "".join(f"{part}\n" for part in parts)


def hour(count):
    return f"2024-03-{10 + count // 24}T{count % 24:02}:00:00Z"
