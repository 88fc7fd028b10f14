"""Tries `kernel_test` on releases with real bugs. Fails if the published score no longer holds."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.real_bugs.bugs import BUGS, Bug
from benchmarks.real_bugs.releases import ROOT, Release, Releases
from benchmarks.real_bugs.running import Run, run_test
from benchmarks.real_bugs.tables import tables
from benchmarks.real_bugs.verdicts import Verdict

from kernelgrid.hardware.locks import machine_cores
from kernelgrid.model.words import CannotRun


def try_bugs(bugs: Sequence[Bug], folder: Path) -> list[Verdict]:
    releases = Releases(folder)
    libraries = {release: releases.provide(release) for bug in bugs for release in bug.releases}

    def run(bug: Bug, release: Release) -> Run:
        start, log = time.monotonic(), folder / f"logs/{bug.name}-{release.version}.txt"
        result = run_test(releases.python, libraries[release], bug.op, log)
        outcome = result.trouble or ("fails" if result.failures else "passes")
        seconds = time.monotonic() - start
        print(f"{bug.name} on {release}: {outcome} ({seconds:.0f} s)", file=sys.stderr)
        return result

    with ThreadPoolExecutor(machine_cores()) as pool:
        runs = {bug: [pool.submit(run, bug, release) for release in bug.releases] for bug in bugs}
    return [Verdict(bug, *(one.result() for one in both)) for bug, both in runs.items()]


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s real-bugs --", description=__doc__)
    names = [bug.name for bug in BUGS]
    parser.add_argument("--bug", action="append", choices=names, help="only this; may be repeated")
    parser.add_argument(
        "--folder", type=Path, default=ROOT / ".nox/real-bugs", help="for installs and logs"
    )
    options = parser.parse_args()
    chosen = [bug for bug in BUGS if bug.name in (options.bug or names)]
    try:
        verdicts = try_bugs(chosen, options.folder.absolute())
    except CannotRun as error:
        print(f"cannot install: {error}", file=sys.stderr)
        return 1

    print(tables(verdicts))
    print(f"\nWhat each run printed is in {options.folder / 'logs'}.", file=sys.stderr)
    for verdict in verdicts:
        if verdict.objection:
            print(f"\n{verdict.bug.name}: {verdict.objection}", file=sys.stderr)
        elif verdict.affected.failures and not verdict.caught_by:
            note = "is published as missed, but fails. If this bug is the cause, give it a symptom"
            print(f"\n{verdict.bug.name} {note}.", file=sys.stderr)
    return any(verdict.objection for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(main())
