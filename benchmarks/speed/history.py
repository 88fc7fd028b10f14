"""What a full history costs: on disk, and in each report."""

from __future__ import annotations

import random
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

from benchmarks.speed.measure import KERNELGRID, Cost, Project, Row, timed

from kernelgrid.base.files import write_all
from kernelgrid.matrix.merge import column_of
from kernelgrid.model.facts import Facts
from kernelgrid.model.results import Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Evidence, Proof, Status
from kernelgrid.storage import history_folder
from kernelgrid.storage.junit_writer import document

RUNS, COLUMNS, TESTS = 100, 10, 2000
MOST_MEGABYTES, MOST_SECONDS = 50, 3

_OPS = ("attention", "rms_norm", "layer_norm", "rope", "swiglu", "cross_entropy", "gemm", "conv1d")


class _Test:
    """Each has a budget, and a timing if `is_timed`. Every number is noisy, which packs worst."""

    def __init__(self, number: int, draw: random.Random, *, is_timed: bool) -> None:
        op, shape = _OPS[number // 50 % len(_OPS)], [2 ** draw.randrange(13) + 1 for _ in range(3)]
        case = f"{'x'.join(map(str, shape))}-{draw.choice(['bfloat16', 'float32'])}-{number % 50}"
        self.id = f"tests/ops/test_{op}.py::test_{op}_variant_{number // 50}[{case}]"
        self.born = draw.randrange(RUNS) if draw.random() < 0.05 else 0
        self.breaks = draw.randrange(RUNS) if draw.random() < 0.01 else RUNS
        self._is_flaky, self._is_skipped = draw.random() < 0.005, draw.random() < 0.02
        self._seconds, self._budget = draw.lognormvariate(-2, 1.5), draw.uniform(0.05, 0.6)
        self._microseconds = draw.lognormvariate(4, 1.5) if is_timed else 0

    def result(self, number: int, run: Run, draw: random.Random) -> Result:
        if self._is_skipped:
            return Result(Status.SKIPPED, "needs sm90", run=run)
        figures = {"budget_used": f"{self._budget * draw.gauss(1, 0.03):.3g}"}
        if self._microseconds:
            figures["microseconds"] = f"{self._microseconds * draw.gauss(1, 0.02):.5g}"
            figures["microseconds_spread"] = f"{self._microseconds * draw.uniform(0.01, 0.04):.3g}"
        fails = number >= self.breaks or (self._is_flaky and draw.random() < 0.1)
        return Result(
            Status.FAILED if fails else Status.PASSED,
            "the output is wrong" if fails else "",
            seconds=self._seconds * draw.lognormvariate(0, 0.1),
            facts=Facts(figures, evidence=Evidence.DEVICE, proof=Proof.LAUNCH),
            run=run,
        )


def _run(number: int, column: int) -> Run:
    """A commit a day, among 80 packages, of which one is new every ten days."""
    versions = {
        f"package-{one}": f"{one % 7}.{(one + number // 10) // 80}.{one}" for one in range(78)
    }
    started = datetime.now(timezone.utc) - timedelta(days=RUNS - number)
    return Run(
        f"cuda-triton-3.{column}",
        f"{column:06x}{number:06x}",
        started.isoformat(timespec="microseconds"),
        f"nox -s cuda-triton-3.{column} --",
        evidence=Evidence.DEVICE,
        commit=random.Random(number).randbytes(6).hex(),
        setup=f"{number // 10:016x}",
        vendor="cuda",
        chip="NVIDIA H100 80GB HBM3",
        driver="580.65.06",
        sdk=("torch", "triton"),
        versions={**versions, "torch": "2.13.0", "triton": f"3.{column}.{number // 40}"},
        needs_proof=True,
    )


def write_history(root: Path, timed_share: float) -> None:
    """The earlier runs go into kept/, and the last ones into xml/."""
    draw = random.Random(0)
    tests = [_Test(n, draw, is_timed=draw.random() < timed_share) for n in range(TESTS)]
    for column in range(COLUMNS):
        for number in range(RUNS):
            run = _run(number, column)
            results = {one.id: one.result(number, run, draw) for one in tests if one.born <= number}
            record = Record(run, {"kernels": results})
            history_folder.add(root / "kept", record)
        write_all({root / f"xml/{column}.xml": document([(column_of([record]), "kernels")])})


def kept_runs(project: Project) -> Iterator[Row]:
    write_history(project.root, timed_share=1)
    work = f"{RUNS} runs of {COLUMNS} columns by {TESTS:,} tests, each with a budget and a timing"
    megabytes = sum(path.stat().st_size for path in project.root.glob("kept/*/*")) / 1e6
    holds = megabytes < MOST_MEGABYTES
    yield Row(f"{work}, on disk", "", f"{megabytes:.1f} MB", "", f"{MOST_MEGABYTES} MB", holds)

    def report(out: str) -> Cost:
        return project.run(KERNELGRID, "report", "xml", "--out", out, code=1, says="Report: ")

    def history() -> Cost:
        return project.run(KERNELGRID, "history", "--history", "kept", says="failed since")

    without, full, asked = project.medians(lambda: report("bare"), lambda: report("kept"), history)
    added = full.seconds - without.seconds
    yield timed(
        "a report with that history, against one with a single run",
        without,
        full,
        f"{added:+.2f} s",
        f"+{MOST_SECONDS} s",
        added < MOST_SECONDS,
    )
    yield Row("`kernelgrid history` on it", "", f"{asked.seconds:.2f} s", "")
