"""Scores forecasters on the same origins, 24 steps ahead. docs/pretrained.md has the method and the results."""

import argparse
import sys
from itertools import groupby
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.foundation.cases import Case, corpus_cases, public_cases
from benchmarks.foundation.chart import draw
from benchmarks.foundation.forecasters import FORECASTERS
from statecast_models.core.errors import StatecastError


def score(key: str, cases: list[Case]) -> tuple[float, float]:
    """Prints each source's loss and coverage. Returns the CPU seconds of a forecast, and the geometric mean loss."""
    (name, forecast), losses, seconds, covered = FORECASTERS[key], [], [], []
    print(f"\n{name}", flush=True)
    for source, own in groupby(cases, lambda case: case.source):
        results = [(case, forecast(case)) for case in own]
        losses.append(fmean(case.loss(made.quantiles) for case, made in results))
        seconds += [made.seconds for _, made in results]
        shares = [made.hits[0] / made.hits[1] for _, made in results if made.hits[1]]
        covered += [fmean(shares)] if shares else []
        print(f"  {source:24} {losses[-1]:.4f}" + (f"  {covered[-1]:.1%} in the band" if shares else ""), flush=True)
    cost = f", at {fmean(seconds) * 1e6:,.0f} µs of CPU a forecast" if any(seconds) else ""
    print(f"  {'geometric mean':24} {geometric_mean(losses):.4f}{cost}")
    if covered:
        fitting = sum(0.76 <= share <= 0.84 for share in covered)
        print(f"  the 80% band holds 76% to 84% on {fitting} of {len(covered)} sources")
    return fmean(seconds), geometric_mean(losses)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.foundation", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the five public sets, or of a Parquet file per source")
    parser.add_argument("--only", nargs="+", choices=FORECASTERS, default=list(FORECASTERS))
    parser.add_argument("--chart", type=Path, help="a PNG file to draw accuracy against CPU into")
    options = parser.parse_args()
    try:
        cases = list(corpus_cases(options.data)) or list(public_cases(options.data))
    except FileNotFoundError as error:
        parser.error(f"there is no {error.filename}: benchmarks/foundation/cases.py names the files")
    points = {FORECASTERS[key][0]: score(key, cases) for key in options.only}
    if options.chart:
        draw(points, options.chart)


if __name__ == "__main__":
    try:
        main()
    except StatecastError as error:
        sys.exit(str(error))
