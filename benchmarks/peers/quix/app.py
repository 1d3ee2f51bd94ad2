"""The Quix Streams application: a sensor's state as bytes in its keyed store, and a forecast for each reading."""

import math
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
from quixstreams import Application, State
from quixstreams.state.rocksdb import RocksDBOptions

from benchmarks.peers.job import Job
from benchmarks.peers.quix.step import Step
from statecast_models.core.clock import EPOCH, SECOND, format_time
from statecast_models.core.durations import MICROSECOND
from statecast_models.serving import folder


def main(job: Job) -> None:
    model = folder.load(Path(job.model))
    spec, step, text = model.spec, Step(model), lru_cache(format_time)
    length = spec.grid.step_us
    # Views of the step's output, so the message is built once and only its changing facts are set.
    message: dict[str, Any] = {
        "field": "value",
        "step_seconds": length // SECOND,
        "model": model.fingerprint,
        "forecast": step.values[spec.median],
        "quantiles": {str(level): step.values[spec.levels.index(level)] for level in spec.quantiles},
    }

    def forecast(value: bytes, state: State) -> bytes | None:
        reading = orjson.loads(value)
        time = (datetime.fromisoformat(reading["time"]) - EPOCH) // MICROSECOND
        saved, made = step(state.get_bytes("value"), time, float(reading["value"]))
        state.set_bytes("value", saved)
        if made is None:
            return None
        origin, message["warm"], message["anomaly"] = made
        message["reading"] = float(reading["value"])
        if math.isnan(message["anomaly"]):
            del message["anomaly"]
        message["sensor"], message["origin"], message["start"] = reading["sensor"], text(origin), text(origin + length)
        return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY)

    tuning = {"retry.backoff.ms": 10, "socket.nagle.disable": True}
    app = Application(
        job.servers,
        consumer_group=job.group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=job.commit_interval,
        consumer_poll_timeout=job.commit_interval / 5,  # or an idle poll would hold up the commit
        consumer_extra_config=tuning | {"fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10},
        producer_extra_config=tuning | {"linger.ms": 100, "batch.size": 512 << 10},
        state_dir=job.path("state"),
        rocksdb_options=RocksDBOptions(use_fsync=False, compression_type="none"),  # the changelog is the durable copy
        loglevel="WARNING",
    )
    readings = app.dataframe(app.topic(job.input, value_deserializer="bytes"))
    readings.apply(forecast, stateful=True).filter(bool).to_topic(app.topic(job.output, value_serializer="bytes"))
    app.run()


if __name__ == "__main__":
    main(Job.from_arguments())
