"""Runs one op's test on one release, in a process of its own."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import junitparser
from benchmarks.real_bugs.releases import ROOT

_MOST_SECONDS = 1800


@dataclass(frozen=True)
class Run:
    """The ids that passed, and what each of those that failed said."""

    passed: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    trouble: str = ""  # why the run says nothing about the kernel


def run_test(python: Path, library: Path, op: str, log: Path) -> Run:
    """Stop at the first failure. Everything that pytest prints goes to `log`."""
    report = log.with_suffix(".xml")
    report.unlink(missing_ok=True)
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [str(python), "-m", "pytest", "-p", "kernelsuites.triton_cpu"]
    command += ["-p", "no:cacheprovider", "-x", "-k", "float32", f"--junitxml={report}"]
    command += [str(Path(__file__).parent / f"ops/{op}.py")]
    # A variable for a soak, a chip or a device would make this another test than is published.
    ours = ("KERNELGRID_", "PYTEST_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    variables |= {"PYTHONPATH": str(library), "OMP_NUM_THREADS": "1"}
    with log.open("w") as file:
        try:
            status = subprocess.run(
                command, cwd=ROOT, env=variables, stdout=file, stderr=file, timeout=_MOST_SECONDS
            ).returncode
        except subprocess.TimeoutExpired:
            return Run(trouble=f"pytest took over {_MOST_SECONDS} s")
    if status not in (0, 1) or not report.exists():
        return Run(trouble=f"pytest exited with {status}")
    return read_report(report)


def read_report(report: Path) -> Run:
    run = Run()
    for suite in junitparser.JUnitXml.fromfile(str(report)):
        for case in suite:
            name = str(case.name).partition("[")[2].rstrip("]")
            for result in case.result:
                if not isinstance(result, junitparser.Failure):
                    return Run(trouble=f"{case.name} was not checked: {result.message}")
                run.failures[name] = str(result.message)
            if not case.result:
                run.passed.append(name)
    return run if run.passed or run.failures else Run(trouble="no test ran")
