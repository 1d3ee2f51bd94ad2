import os
from pathlib import Path

import pytest

from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files
from tests.models.datafile.reading import fields, sensors

DATA = os.environ.get("STATECAST_TEST_DATA")


@pytest.mark.skipif(not DATA, reason="STATECAST_TEST_DATA does not name a folder of real sensor files")
@pytest.mark.parametrize(
    ("path", "sensor", "sensor_count", "field", "field_count", "readings"),
    [
        ("ett", "ETTh1", 1, "OT", 7, 17_420 * 7),
        ("parking", "BHMBCCMKT01", 30, "Occupancy", 1, 35_717),
        ("dust", "5331", 23, "P2", 2, 103_001),
        ("dust/2019-05-10_sds011_sensor_5331.csv", "5331", 1, "P1", 2, 1_164),
        ("metro", "Metro_Interstate_Traffic_Volume", 1, "snow_1h", 5, 48_204 * 5),
        ("nab", "speed_7578", 9, "value", 1, 45_626),
        ("skab", "anomaly-free", 1, "Volume Flow RateRMS", 8, 9_405 * 8),
    ],
)
def test_real_files_need_no_options(path, sensor, sensor_count, field, field_count, readings):
    dataset = read_files([Path(DATA) / path], DataOptions())
    assert sensor in sensors(dataset)
    assert field in fields(dataset)
    assert (len(sensors(dataset)), len(fields(dataset))) == (sensor_count, field_count)
    assert (len(dataset.readings), dataset.report.unusable) == (readings, 0)
