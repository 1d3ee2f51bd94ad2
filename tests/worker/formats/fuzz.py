"""A coverage-guided fuzzer over whole records, in every codec and input format: `make fuzz`.

Its arguments are libFuzzer's. Both clients read with the code that it runs.
"""

import sys
import tempfile
from pathlib import Path

import atheris

from statecast.formats.input import time_columns
from statecast.kafka.kafka_python import inflating
from tests.worker.formats.fuzz_target import Target
from tests.worker.formats.registry import LocalRegistry


def instrument():
    """Only these, since libraries and compiled kernels would slow each run and guide nothing."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("statecast.formats.", "statecast.kafka.")):
            for thing in vars(module).values():
                for function in vars(thing).values() if isinstance(thing, type) else [thing]:
                    if type(function) is type(instrument) and function.__module__ == name:
                        atheris.instrument_func(function)


def main():
    target = Target(LocalRegistry())
    instrument()
    time_columns._FEW = 0  # or a single time would never take the arrays' path
    inflating.PIECE_BYTES = 100  # or no record would ever straddle two pieces
    with tempfile.TemporaryDirectory() as corpus:
        for place, seed in enumerate(target.seeds()):
            Path(corpus, str(place)).write_bytes(seed)
        atheris.Setup([sys.argv[0], "-max_total_time=120", "-timeout=5", *sys.argv[1:], corpus], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
