"""CPU per reading of each input format, and per forecast of each output format: `python -m benchmarks.formats`."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from statecast.config import Config
from statecast.formats import encoder_for
from statecast.formats.input.decoded import Decoder
from statecast.kafka.client import Batch
from statecast_models.core.clock import format_time
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from tests.support.models import random_model
from tests.worker.formats.registry import LocalRegistry
from tests.worker.formats.writers import FORMATS, TEN, Point, batch, decoder, writer

MESSAGES, ROUNDS, WIDE = 4096, 7, 10
Work = Callable[[], int]  # returns how many readings or forecasts it dealt with


def costs(works: Sequence[Work]) -> list[float]:
    """In µs. They take turns, so that a busy spell on the machine falls on all of them."""

    def measure(work: Work) -> float:
        began = time.process_time()
        count = work()
        return (time.process_time() - began) / count * 1e6

    return list(np.median([[measure(work) for work in works] for _ in range(ROUNDS)], axis=0))


def decode(chosen: Decoder, messages: Batch, rejections: int = 0) -> int:
    decoded = chosen.decode(messages, 10**9)
    if (decoded.messages, len(decoded.rejections)) != (MESSAGES, rejections):
        raise RuntimeError(f"not all messages were read: {decoded.rejections[:1]}")
    return len(decoded.series)


def inputs(registry: LocalRegistry) -> None:
    values = np.random.default_rng(0).normal(30, 5, (MESSAGES, WIDE)).round(2).tolist()
    works: list[Work] = []
    for name in FORMATS:
        write = writer(name, registry)
        for width in (1, WIDE):
            fields = [f"field{number}" for number in range(width)]
            points = [Point(f"sensor-{i}", TEN, dict(zip(fields, own, strict=False))) for i, own in enumerate(values)]
            works.append(partial(decode, decoder(name, registry), batch(*(write([point]) for point in points))))
    print(f"{'input.format, CPU µs a reading':<42} {'1 a message':>12} {f'{WIDE} a message':>13}")
    for name, (narrow, wide) in zip(FORMATS, np.reshape(costs(works), (-1, 2)), strict=True):
        print(f"{'json, by paths' if name == 'paths' else name:<42} {narrow:>12.2f} {wide:>13.2f}")

    def plain(time_of: Callable[[int], object]) -> list[str]:
        return [
            json.dumps({"sensor": f"sensor-{i}", "time": time_of(i), "value": own[0]}) for i, own in enumerate(values)
        ]

    same = plain(lambda _: format_time(TEN))
    damaged = [text if i % 100 else text[:-1] for i, text in enumerate(same)]
    cases = {
        "one ISO time": (same, 0),
        "every ISO time different": (plain(lambda i: format_time(TEN + 1000 * i)), 0),
        "every epoch time different": (plain(lambda i: TEN // 1000 + i), 0),
        "one message in 100 malformed": (damaged, len(damaged[::100])),
    }
    works = [partial(decode, decoder("json"), batch(*texts), rejections) for texts, rejections in cases.values()]
    for name, cost in zip(cases, costs(works), strict=True):
        print(f"{f'json `value`, {name}':<42} {cost:>12.2f}")


def outputs(registry: LocalRegistry) -> None:
    model, places, ones = random_model(horizon=24), np.arange(MESSAGES), np.ones(MESSAGES)
    values = np.sort(np.random.default_rng(0).normal(30, 5, (MESSAGES, 3, 24)), axis=1)
    forecasts = Forecasts(
        places, places, np.full(MESSAGES, TEN), ones, values, ones, ones > 0, places % 300 / 100, step=3_600_000_000
    )
    calls = {}
    for name in ("json", "avro", "influx"):
        config = Config(model={"path": "unused"}, output={"format": name}, schema_registry={"url": registry.url})
        encoder = encoder_for(config, model)
        encoder.prepare()
        calls[name] = partial(
            encoder.encode, [encoder.prefix(Series(f"sensor-{i}", "value")) for i in places], forecasts
        )
    print(f"\n{'output.format, horizon 24':<42} {'CPU µs':>12} {'bytes':>13}")
    for name, cost in zip(calls, costs([lambda call=call: len(call()) for call in calls.values()]), strict=True):
        print(f"{name:<42} {cost:>12.2f} {np.mean([*map(len, calls[name]())]):>13,.0f}")


def main() -> None:
    with closing(LocalRegistry()) as registry:
        inputs(registry)
        outputs(registry)


if __name__ == "__main__":
    main()
