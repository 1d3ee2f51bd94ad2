"""A pipeline's ordered topic: waiting for it, reading it, and forecasting it with no worker."""

import json

import numpy as np

from statecast.formats.output.json import JsonEncoder, series_prefix
from statecast.kafka.batches import join
from statecast.kafka.client import Batch, TopicPartition
from statecast.ordering.messages import OrderedDecoder
from statecast.recovery.model import Models
from statecast.recovery.ordered import ordered_topic
from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import open_backend
from statecast_models.serving.offline import OfflineRun


def is_forecast(pipeline):
    """Whether the workers have committed all that the stage has passed on."""
    if not (topic := pipeline.cluster.topic(ordered_topic(pipeline.config))):
        return False
    logs, offsets = pipeline.cluster.watermarks(topic.sources), pipeline.cluster.stable_offsets(topic.sources)
    return all(offsets.get(source) and offsets[source].position >= log.high for source, log in logs.items())


def drain(pipeline):
    pipeline.drain()
    pipeline.wait(lambda: is_forecast(pipeline))


def read_ordered(pipeline, inputs=()):
    whole = Batch(TopicPartition("ordered", 0), [], [], [], [], 0, 0)
    for batch in pipeline.batches(ordered_topic(pipeline.config)):
        whole = join(whole, batch)
    decoded = OrderedDecoder(inputs).decode(whole, 10**8)
    assert decoded.messages == len(whole.keys)
    assert not decoded.rejections
    return decoded


def offline(pipeline):
    """The forecasts of an offline run over the ordered topic."""
    models, made = Models.open(pipeline.config), []
    decoded = read_ordered(pipeline, [name for model in models for name in model.inputs])
    numbers = {one: number for number, one in enumerate(dict.fromkeys(decoded.series))}
    series, index = [Series(*one) for one in numbers], np.array([numbers[one] for one in decoded.series])
    takers = np.array([models.taking(*one) for one in series])[index]
    for place, model in enumerate(models):
        readings = Readings(series, index, decoded.time, decoded.value, decoded.held, decoded.known_for(model.inputs))
        run, encoder = OfflineRun(model, open_backend("cpu"), readings[takers == place]), JsonEncoder(model)
        for own, forecasts in run:
            made += map(json.loads, encoder.encode([series_prefix(run.series[i]) for i in own.tolist()], forecasts))
    return made
