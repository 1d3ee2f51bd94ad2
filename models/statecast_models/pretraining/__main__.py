"""Makes the pretrained network's weights from a seed. Run it again to go on after an interruption."""

import argparse
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from statecast_models.core import arrayfile
from statecast_models.core.errors import InputError, StatecastError
from statecast_models.core.settings import explained
from statecast_models.pretraining.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser("python -m statecast_models.pretraining", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a Parquet file for each source")
    parser.add_argument("--out", type=Path, required=True, help="the .npz file to write")
    for name, field in Settings.model_fields.items():
        parser.add_argument(f"--{name.replace('_', '-')}", default=field.default, help=field.description)
    options = vars(parser.parse_args())
    data, out, began = options.pop("data"), options.pop("out"), time.monotonic()
    with explained("options"):
        settings = Settings.model_validate(options, strict=False)
    if not all(map(find_spec, ("jax", "optax", "scipy"))):
        raise InputError('pretraining needs its extra: pip install ".[pretrain]"')
    from statecast_models.pretraining.corpus import Corpus
    from statecast_models.pretraining.run import pretrain

    def report(done: int, loss: float) -> None:
        print(f"{done:5} of {settings.shards} shards, loss {loss:.4f}, {time.monotonic() - began:.0f} s", flush=True)

    arrayfile.check_destination(out, data)
    Corpus(data)  # so that a fault in it is named once, and now
    pretrain(data, out, settings, report)
    print(f"Wrote {out}")


if __name__ == "__main__":
    try:
        main()
    except StatecastError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command goes on from the last round.")
