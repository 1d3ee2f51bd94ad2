"""The public surface of a running worker: its routes, its metrics and the messages that it writes."""

from line_protocol_parser import parse_line

from tests.support.threads import ThreadWorker

_ROUTES = ("/metrics", "/healthz", "/readyz")
_FIXED_VALUES = {"reason", "phase", "stage", "band", "le"}  # the values of other labels depend on the deployment


def observed(new_pipeline):
    plain, influx = new_pipeline().create_input(), new_pipeline(output={"format": "influx"}).create_input()
    worker = ThreadWorker(plain, metrics={"sensors": ["s0"]})
    ThreadWorker(influx)
    plain.write([b"not JSON"])
    for pipeline in (plain, influx):
        pipeline.feed(40, ["s0"])  # enough for an anomaly score
    influx.drain()
    plain.drain()
    plain.wait(lambda: worker.metric("forecasts_total") == 40 and worker.metric("sensor_anomaly") and worker.is_ready())
    return {
        **{f"route {path}": {"status": worker.get(path)[0]} for path in _ROUTES},
        **dict(_metrics(worker)),
        **dict(_messages(plain, influx)),
    }


def _metrics(worker):
    for family in worker.metrics():
        if family.name.startswith("statecast_"):
            assert family.samples, f"{family.name} has no sample to show its labels"
            labels = sorted({label for one in family.samples for label in one.labels})
            facts = {"type": family.type, "samples": sorted({one.name for one in family.samples}), "labels": labels}
            for label in sorted(_FIXED_VALUES.intersection(labels)):
                facts[label] = sorted({one.labels[label] for one in family.samples if label in one.labels})
            yield f"metric {family.name}", facts


def _messages(plain, influx):
    last = plain.batches(plain.config.output.topic)[-1]
    yield "forecast", {"key": last.keys[-1].decode()}
    yield from _typed("json", plain.published()[-1])
    point = parse_line(influx.batches(influx.config.output.topic)[-1].values[-1].splitlines()[0].decode())
    yield "influx", {"measurement": point["measurement"], "tags": sorted(point["tags"])}
    yield from _typed("influx", point["fields"])
    ((_, _, headers),) = plain.dead_letters()
    yield "dead letter", {"headers": sorted(headers)}
    config = plain.config
    names = {"state": config.state_topic, "dead letters": config.dead_letter_topic}
    yield "topics", {role: name.replace(plain.name, "GROUP") for role, name in names.items()}


def _typed(format, message):
    for key, value in message.items():
        yield f"{format} {key}", {"type": type(value).__name__}
