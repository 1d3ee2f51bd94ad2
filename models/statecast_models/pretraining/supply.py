"""Shards in order, made ahead of time by a pool of processes."""

import multiprocessing
import os
import tempfile
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from statecast_models.pretraining.corpus import Corpus
from statecast_models.pretraining.settings import Settings
from statecast_models.pretraining.shards import Shard, make_shard

_corpus = cache(Corpus)


def shards(data: Path, settings: Settings, numbers: range) -> Generator[Shard]:
    """They pass through files, because a pipe is too slow for a GPU."""
    workers = max((os.cpu_count() or 1) - 1, 1)
    with (
        tempfile.TemporaryDirectory(prefix="statecast-") as folder,
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool,
    ):
        waiting: deque[Future[list[Path]]] = deque()
        try:
            for place in range(len(numbers)):
                for number in numbers[place + len(waiting) : place + 2 * workers]:
                    waiting.append(pool.submit(_write, data, settings, number, Path(folder)))
                files = waiting.popleft().result()
                yield Shard(*(np.load(file, mmap_mode="r") for file in files))
                for file in files:
                    file.unlink()
        finally:
            pool.shutdown(cancel_futures=True)


def _write(data: Path, settings: Settings, number: int, folder: Path) -> list[Path]:
    random, steps = np.random.default_rng([settings.seed, number]), settings.windows * settings.window
    shard = make_shard(_corpus(data), random, settings.lanes, steps, settings.real_share)
    files = [folder / f"{number}-{name}.npy" for name in Shard._fields]
    for file, column in zip(files, shard, strict=True):
        np.save(file, column)
    return files
