"""Scores `--max-slowdown 10%` on seeded series: `python -m benchmarks.speed_gate [SEEDS]`.

A trial has 20 runs. Some kernels are 15% slower in the last, and the others are unchanged.
"""

from __future__ import annotations

import contextlib
import io
import math
import random
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from kernelgrid import cli
from kernelgrid.matrix.changes import ChangeKind, Rules, compare_columns
from kernelgrid.matrix.merge import column_of
from kernelgrid.model.facts import Facts
from kernelgrid.model.history import History
from kernelgrid.model.results import Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Evidence, Status
from kernelgrid.storage.junit_writer import document

RUNS, SLOWED, UNCHANGED = 20, 200, 1000
_SLOWDOWN = 1.15
_QUARTILES = 1.349  # their distance, in standard deviations


@dataclass(frozen=True)
class Series:
    noise: float = 0.02  # the standard deviation from run to run
    has_history: bool = True
    has_spread: bool = False
    has_heavy_tails: bool = False  # Student's t with 3 degrees of freedom, and the same deviation

    def timing(self, generator: random.Random, usual: float) -> Facts:
        error = generator.gauss(0, self.noise)
        if self.has_heavy_tails:
            error /= math.sqrt(generator.gammavariate(1.5, 2))
        figures = {"microseconds": usual * math.exp(error)}
        if self.has_spread:
            figures["microseconds_spread"] = usual * self.noise * _QUARTILES
        return Facts({name: f"{value:.5g}" for name, value in figures.items()})


@dataclass(frozen=True)
class Score:
    caught: int  # of SLOWED
    false_alarms: int  # of UNCHANGED

    @classmethod
    def of(cls, regressions: list[str]) -> Score:
        caught = sum(test.startswith("slowed") for test in regressions)
        return cls(caught, len(regressions) - caught)


def trial(series: Series, seed: int) -> Score:
    records = _records(series, seed)
    old, new = (column_of([record]) for record in records[-2:])
    changes = compare_columns(old, new, Rules(0.1, history=History.of(records)))
    return Score.of([one.test for one in changes if one.kind is ChangeKind.REGRESSION])


def trial_of_commands(folder: Path, series: Series, seed: int) -> tuple[Score, int]:
    """The same trial through JUnit XML and the stored history, with the exit code of `report`."""
    *earlier, last = (_write(folder, record) for record in _records(series, seed))
    baseline = folder / "baseline.json"
    with contextlib.chdir(folder):
        _command("report", *earlier)
        shutil.copy("reports/matrix.json", baseline)
        code, _ = _command("report", last, "--baseline", baseline, "--max-slowdown", "10%")
        _, listing = _command("diff", baseline, "reports", "--max-slowdown", "10%")
    return Score.of(re.findall(r"::(\w+):\s+[\d.]+x\s+slower\s+\([^;)]+;", listing)), code


def _records(series: Series, seed: int) -> list[Record]:
    generator, records = random.Random(seed), []
    for number in range(0 if series.has_history else RUNS - 2, RUNS):
        started = f"2026-01-{number + 1:02}T00:00:00+00:00"
        run = Run("cpu", f"run{number}", started, evidence=Evidence.HOST, commit=f"c{number}")
        slowed = 100 * (_SLOWDOWN if number == RUNS - 1 else 1)
        times = {f"unchanged_{n}": 100.0 for n in range(UNCHANGED)}
        times |= {f"slowed_{n}": slowed for n in range(SLOWED)}
        results = {
            test: Result(Status.PASSED, facts=series.timing(generator, usual), run=run)
            for test, usual in times.items()
        }
        records.append(Record(run, {"unit": results}))
    return records


def _write(folder: Path, record: Record) -> Path:
    path = folder / f"{record.run.id}.xml"
    path.write_text("".join(document([(column_of([record]), "unit")])))
    return path


def _command(*words: str | Path) -> tuple[int, str]:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        return cli.main(list(map(str, words))), output.getvalue()


def main(seeds: int = 8) -> None:
    print("| Noise | History | Spread | Caught | False alarms in 1,000 |\n|---|---|---|---|---|")
    for noise, has_heavy_tails in ((0.02, False), (0.02, True), (0.05, False)):
        for has_history, has_spread in ((True, False), (True, True), (False, False), (False, True)):
            series = Series(noise, has_history, has_spread, has_heavy_tails)
            scores = [trial(series, seed) for seed in range(seeds)]
            cells = [
                f"{noise:.0%}, heavy tails" if has_heavy_tails else f"{noise:.0%}",
                "yes" if has_history else "no",
                "yes" if has_spread else "no",
                f"{sum(one.caught for one in scores) / (seeds * SLOWED):.1%}",
                f"{sum(one.false_alarms for one in scores) / seeds:.1f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
