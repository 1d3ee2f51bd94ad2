import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from statecast_models.core.errors import InputError
from statecast_models.kinds.pretrained import cues
from statecast_models.pretraining import shards
from statecast_models.pretraining.corpus import Corpus
from statecast_models.pretraining.simulate import simulated
from statecast_models.pretraining.stretch import HOUR, Stretch
from statecast_models.serving import shipped


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    for name, step in (("meters", "h"), ("pumps", "5min")):
        times = pd.date_range("2026-01-01", periods=3000, freq=step)
        values = np.sin(2 * np.pi * times.hour / 24) + random.normal(0, 0.1, len(times))
        table = pd.DataFrame({"sensor": name, "field": "value", "time": times, "value": values})
        table.drop(range(700, 900)).to_parquet(folder / f"{name}.parquet")
    return folder


def test_simulated_series_are_finite_and_nearly_all_move():
    random = np.random.default_rng(0)
    series = np.array([simulated(random, 1100).values for _ in range(400)])
    assert np.isfinite(series).all()
    assert (series.std(axis=1) > 0).mean() > 0.95


def test_a_shard_follows_from_its_seed(corpus):
    one, again, other = (shards.make_shard(Corpus(corpus), np.random.default_rng(s), 6, 500, 0.5) for s in (0, 0, 1))
    assert all(np.isfinite(column).all() for column in one)
    assert all(np.array_equal(*pair) for pair in zip(one, again, strict=True))
    assert not np.array_equal(one.inputs, other.inputs)


def test_a_target_lies_at_its_distance(monkeypatch):
    day = np.random.default_rng(0).normal(size=24)
    monkeypatch.setattr(shards, "simulated", lambda _, n: Stretch(0, HOUR, np.resize(day, n)))
    shard = shards.make_shard(None, np.random.default_rng(0), 4, 400, 0)
    assert np.median(np.abs(shard.targets - shard.ahead[..., cues.DAY_AGO])[shard.weights > 0]) < 0.02
    assert np.median(np.abs(shard.targets)) > 0.3


def test_a_folder_that_is_no_corpus_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no Parquet file"):
        Corpus(tmp_path)
    pd.DataFrame({"when": [1]}).to_parquet(tmp_path / "other.parquet")
    with pytest.raises(InputError, match=r"other\.parquet is not .* sensor, field, time, value"):
        Corpus(tmp_path)


@pytest.mark.slow
def test_a_killed_run_goes_on_to_the_same_weights(corpus, tmp_path):
    sizes = "--shards 24 --visits 1 --lanes 8 --window 16 --windows 16 --units 8 --context 8 --hidden 4"
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "compiled"), "TMPDIR": str(tmp_path)}

    def start(name, *more):
        command = sys.executable, "-m", "statecast_models.pretraining", corpus, "--out", tmp_path / name
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*command, *sizes.split(), *more], env=os.environ | cache, process_group=0, **pipes)

    assert "Wrote" in start("whole.npz").communicate()[0]
    with start("killed.npz") as killed:
        next(line for line in killed.stdout if "of 24 shards" in line)
        os.killpg(killed.pid, signal.SIGKILL)
    assert not (tmp_path / "killed.npz").exists()
    assert "seed was 0, not 1" in start("killed.npz", "--seed", "1").communicate()[0]
    assert "    4 of 24" not in start("killed.npz").communicate()[0]

    whole, resumed = (shipped.read(tmp_path / name)[0] for name in ("whole.npz", "killed.npz"))
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)
    assert whole["gates/kernel"].any()
    assert not (tmp_path / "killed.resume.npz").exists()
    assert shipped.model_of(whole, 1).kind.weight_shapes() == {name: one.shape for name, one in whole.items()}
