"""Triton kernels under `triton_cpu`, with its bounds checks, beside Triton's stock interpreter."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import NOX, Cost, Project, Row, faster


def kernels(project: Project) -> Iterator[Row]:
    repository = Path.cwd()
    project.run(NOX, "-f", str(repository / "noxfile.py"), "--install-only", "-s", "liger-0.8")
    python = str(repository / ".nox/liger-0-8/bin/python")  # which has Triton 3.9

    def run(backend: str, side: str) -> Cost:
        command = python, "-m", f"{__name__}_calls", backend, side
        project.run(*command, PYTHONPATH=str(repository), TRITON_INTERPRET="1")
        return Cost(float((project.root / "seconds").read_text()))

    for backend, whose in (("triton", "our Triton kernels"), ("liger", "Liger's kernels")):
        sides = (functools.partial(run, backend, side) for side in ("stock", "plugin"))
        theirs, ours = project.medians(*sides)
        work = f"{whose} under `triton_cpu` with bounds checks, against the stock interpreter"
        yield faster(work, theirs, ours, 2)
