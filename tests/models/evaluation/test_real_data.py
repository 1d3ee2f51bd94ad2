"""On public sensor files, found through STATECAST_TEST_DATA."""

import os
from pathlib import Path

import pytest

from benchmarks import accuracy
from statecast_models.core.spec import Grid
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files
from statecast_models.series.history import History
from statecast_models.training.step import infer_step

DATA = Path(os.environ.get("STATECAST_TEST_DATA", ""))
pytestmark = pytest.mark.skipif("STATECAST_TEST_DATA" not in os.environ, reason="STATECAST_TEST_DATA is not set")


def dropped(groups):
    """The share of distinct readings that the inferred grids drop, with a grid for each group of files."""
    distinct = applied = 0
    for paths in groups:
        readings = read_files(paths, DataOptions()).readings
        distinct += len(set(zip(readings.index.tolist(), readings.time.tolist(), strict=True)))
        applied += len(History.of(readings, Grid(step=infer_step(readings))).placed)
    return 1 - applied / distinct


@pytest.mark.parametrize("name", ["ett", "parking", "dust", "metro", "nab", "skab"])
@pytest.mark.slow
def test_the_inferred_grid_keeps_nearly_every_reading(name):
    files = sorted((DATA / name).rglob("*.csv"))
    shares = dropped([[path] for path in files]), dropped([files])
    assert max(shares) < 0.011


@pytest.mark.slow
def test_etth1_is_forecast_as_well_as_by_published_models():
    case = accuracy.CASES["ett"]
    readings = accuracy.read(DATA, case)
    figures = accuracy.score(case, accuracy.fit(case, readings), readings).scores.figures()
    assert (figures["last_value"]["scaled_mse"], figures["last_value"]["scaled_mae"]) == pytest.approx(
        (1.294, 0.713), abs=5e-4
    )
    assert figures["model"]["scaled_mse"] < 0.365  # one seed, so with a little more room than the mean of three has
    assert figures["model"]["scaled_mae"] < 0.392
    assert 0.76 < figures["model"]["coverage"] < 0.84
