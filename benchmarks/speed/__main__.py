"""Prints the comparisons as a Markdown table. Fails if a target is missed."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import (
    default,
    gdn,
    growth,
    history,
    interpreter,
    merging,
    running,
    sharing,
    starting,
    waiting,
)
from benchmarks.speed.measure import Project

BENCHMARKS = {
    "suites": running.short_suites,
    "crashes": running.crashes,
    "trivial": running.trivial,
    "workers": running.forked_workers,
    "sharing": sharing.one_device,
    "environment": starting.second_environment,
    "start": starting.start_up,
    "merge": merging.many_results,
    "history": history.kept_runs,
    "waiting": waiting.second_environment,
    "interpreter": interpreter.kernels,
    "gdn": gdn.reference,
    "growth": growth.growth,
    "default": default.bare_nox,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="repeatable")
    parser.add_argument("--repeats", type=int, default=5, help="rounds to take the median of")
    args = parser.parse_args()
    print("| Work | Baseline | kernelgrid | Result | Target |\n|---|---|---|---|---|")
    all_hold = True
    for name in args.only or BENCHMARKS:
        # Beside the project's own environments, since uv links files only within one disk.
        with tempfile.TemporaryDirectory(dir=Path(sys.prefix).parent) as folder:
            for row in BENCHMARKS[name](Project(Path(folder), args.repeats)):
                print(row, flush=True)
                all_hold &= row.holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
