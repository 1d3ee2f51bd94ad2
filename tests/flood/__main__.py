"""`python -m tests.flood`."""

import argparse
import itertools
import logging
import shutil
import sys
import tempfile
from pathlib import Path

from statecast.broker import LocalKafka
from statecast_models.serving import folder
from tests.conftest import CLIENTS
from tests.flood import __doc__ as description
from tests.flood.run import run
from tests.support.models import random_model
from tests.support.standalone import StandaloneWorker
from tests.worker.formats.writers import FORMATS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.flood", description=description)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--records", type=int, default=1_000_000, help="for each client and format")
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=CLIENTS)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=["json", "influx"])
    options = parser.parse_args()
    logging.getLogger("kafka").setLevel(logging.CRITICAL)

    directory = Path(tempfile.mkdtemp(prefix="statecast-flood-"))
    print(f"Logs are in {directory}, which stays if the run fails.", flush=True)
    folder.save(random_model(), directory / "model")
    with LocalKafka(directory / "kafka") as broker:
        for format, client in itertools.product(options.formats, options.clients):
            report = run(broker, directory, StandaloneWorker, client, format, options.records, options.seed)
            print(report, flush=True)
            if report.faults:
                return 1
    shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
