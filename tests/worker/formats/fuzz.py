"""A coverage-guided fuzzer over every input format: `make fuzz`. Its arguments are libFuzzer's.

An input's first byte picks the format. A decoder may never raise, and plain JSON must come out the same on both paths.
"""

import sys
import tempfile
from pathlib import Path

import atheris

from statecast.formats.input import time_columns
from tests.worker.formats.invariants import assert_sound, plain
from tests.worker.formats.registry import LocalRegistry
from tests.worker.formats.test_connect import CASES
from tests.worker.formats.test_influx import FROM_TELEGRAF
from tests.worker.formats.writers import FORMATS, TEN, Point, batch, decoder, writer

POINTS = [Point("pump", TEN, {"temp": 21.5, "rpm": 900.0}), Point("fan 2", TEN + 1, {"on": 1.0})]
MORE_SEEDS = {
    "json": [
        '{"sensor":"a","time":1772359200.5,"value":null,"unit":[{}]}',
        '{"sensor":"a","time":"2026-10-25T02:30:00","value":1e3}',
        '{"sensor":7,"time":"202603011000","values":{"a":"2","b":NaN}}',
        "41.2",
    ],
    "senml": ['[{"bn":"a:","bt":-5,"bv":1,"bs":2,"bu":"W","bver":10},{"s":1,"u":"J"},{"vb":true,"t":1},{"vs":""}]'],
    "connect": [case["value"] for case in CASES.values()],
    **{name: [message["value"] for message in messages] for name, messages in FROM_TELEGRAF.items()},
}


def instrument_decoders():
    """Only these, since libraries and compiled kernels would slow each run and guide nothing."""
    for name, module in list(sys.modules.items()):
        if name.startswith("statecast.formats."):
            for thing in vars(module).values():
                for function in vars(thing).values() if isinstance(thing, type) else [thing]:
                    if type(function) is type(instrument_decoders) and function.__module__ == name:
                        atheris.instrument_func(function)


def main():
    registry = LocalRegistry()
    decoders = [decoder(name, registry, "Europe/Berlin") for name in FORMATS]
    instrument_decoders()
    time_columns._FEW = 0  # or a single time would never take the arrays' path

    def test_one(data):
        name, payload = FORMATS[data[0] % len(FORMATS) if data else 0], data[1:]
        if name == "avro":  # a known schema, or the run would be spent asking for unknown ones
            payload = (1 + sum(payload[:5]) % len(registry.schemas)).to_bytes(5) + payload[5:]
        chosen, messages = decoders[FORMATS.index(name)], batch(payload, key=payload[-4:].lstrip(b"\0"))
        assert_sound(decoded := chosen.decode(messages, 10**6))
        if name == "json":
            assert plain(decoded) == plain(chosen._messagewise.decode(messages, 10**6))

    with tempfile.TemporaryDirectory() as corpus:
        for number, name in enumerate(FORMATS):
            write = writer(name, registry)
            seeds = [write(POINTS[:1]), write(POINTS), *map(str.encode, MORE_SEEDS.get(name, ()))]
            for place, seed in enumerate(seeds):
                if name == "avro":
                    seed = (int.from_bytes(seed[:5]) - 1).to_bytes(5) + seed[5:]
                Path(corpus, f"{name}-{place}").write_bytes(bytes([number]) + seed)
        atheris.Setup([sys.argv[0], "-max_total_time=120", "-timeout=5", *sys.argv[1:], corpus], test_one)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
