"""`python -m tests.chaos`."""

import argparse
import logging
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.run import run
from tests.conftest import CLIENTS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Exactly once, under faults.")
    parser.add_argument("--seed", type=int, default=1, help="picks the faults and the input; timing still varies")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=CLIENTS, help="new workers take them in turn")
    parser.add_argument("--pretrained", action="store_true", help="in place of a small trained model")
    parser.add_argument("--ordered", action="store_true", help="with the ordering stage, on two workers")
    options = parser.parse_args()
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    logging.getLogger("statecast").setLevel(logging.ERROR)

    directory = Path(tempfile.mkdtemp(prefix="statecast-chaos-"))
    print(f"Logs are in {directory}, which stays if the run fails.", flush=True)
    kind = {"pretrained": options.pretrained, "ordered": options.ordered}
    report = run(directory, options.seed, options.faults, options.brokers, options.clients, **kind)
    print(report)
    if not report.passed:
        return 1
    shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
