"""Tries `kernel_test` and `assert_close` as users would. Fails on a miss or a false alarm."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import junitparser
import torch
from benchmarks.audit.own_kernels import KERNELS, OwnKernel
from benchmarks.audit.setups import SETUPS

from kernelgrid.hardware.locks import machine_cores

_SOAK_EXAMPLES = 500


@dataclass(frozen=True)
class Trial:
    """One kernel with one seed."""

    name: str
    is_wrong: bool
    objection: str
    seconds: float = 0

    @property
    def is_misjudged(self) -> bool:
        return self.is_wrong != bool(self.objection)


def try_setup(place: int, seeds: int) -> list[Trial]:
    torch.set_num_threads(1)
    setup, trials = SETUPS[place], []
    for name, kernel in (*setup.correct.items(), *setup.wrong.items()):
        for seed in range(seeds):
            objection = ""
            try:
                setup.check(kernel, seed)
            except AssertionError as error:  # anything else is a refusal, and ends the audit
                objection = str(error)
            trials.append(
                Trial(f"{setup.name}, {name}, seed {seed}", name in setup.wrong, objection)
            )
    return trials


def try_kernels(kernels: list[OwnKernel], seed: int, **variables: str) -> Iterator[Trial]:
    """A wrong kernel counts as caught only by the kind of check that is meant for it."""
    results = _run_pytest(kernels, {"KERNELGRID_SEED": str(seed), **variables})
    for kernel in kernels:
        cases = results[kernel.test_name]
        kind = "values" if kernel.caught_by == "soak" else kernel.caught_by
        objections = [
            f"{case.name}: {result.message}"
            for case in cases
            for result in case.result
            if f"[{kind}" in str(case.name)
            and (not kind or str(result.message).startswith("AssertionError"))
        ]
        seconds = sum(case.time or 0 for case in cases)
        yield Trial(f"{kernel.name}, seed {seed}", bool(kind), "\n".join(objections[:1]), seconds)


def _run_pytest(
    kernels: list[OwnKernel], variables: dict[str, str]
) -> dict[str, list[junitparser.TestCase]]:
    module = Path(__file__).parent / "own_kernels/as_tests.py"
    with tempfile.TemporaryDirectory() as folder:
        report = f"{folder}/results.xml"
        command = [sys.executable, "-m", "pytest", f"-n{machine_cores()}", f"--junitxml={report}"]
        command += [f"{module}::{kernel.test_name}" for kernel in kernels]
        variables = {**os.environ, "OMP_NUM_THREADS": "1", **variables}
        subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=False)
        results = defaultdict(list)
        for suite in junitparser.JUnitXml.fromfile(report):
            for case in suite:
                results[str(case.name).partition("[")[0]].append(case)
    return dict(results)


def row(name: str, trials: list[Trial]) -> str:
    wrong, right = ([t for t in trials if t.is_wrong == is_wrong] for is_wrong in (True, False))
    caught, alarms = (sum(bool(t.objection) for t in some) for some in (wrong, right))
    return f"| `{name}` | {caught} of {len(wrong)} | {alarms} in {len(right)} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s audit-own --", description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="(default: 3)")
    seeds = parser.parse_args().seeds
    with ProcessPoolExecutor(machine_cores(), multiprocessing.get_context("fork")) as pool:
        by_setup = pool.map(try_setup, range(len(SETUPS)), [seeds] * len(SETUPS))
        one_line = [trial for trials in by_setup for trial in trials]
    rare = [kernel for kernel in KERNELS if kernel.caught_by == "soak"]
    common = [kernel for kernel in KERNELS if kernel not in rare]
    generated: list[Trial] = []
    for seed in range(seeds):
        generated += try_kernels(common, seed)
        generated += try_kernels(rare, seed, KERNELGRID_EXAMPLES=str(_SOAK_EXAMPLES))

    print(f"| With {seeds} seeds each | Wrong kernels caught | False alarms |\n|---|---|---|")
    print(row("kernel_test", generated), row("assert_close", one_line), sep="\n")
    times = [trial.seconds for trial in generated if not trial.is_wrong]
    median, longest = statistics.median(times), max(times)
    print(f"\nA correct kernel takes {median:.1f} s, and {longest:.1f} s at most.")
    misjudged = [trial for trial in (*generated, *one_line) if trial.is_misjudged]
    for trial in misjudged:
        print(f"\n{trial.name}: {trial.objection or 'survived'}", file=sys.stderr)
    return bool(misjudged)


if __name__ == "__main__":
    sys.exit(main())
