"""Stands in for `python` when xdist starts a worker: `launcher SLOT PYTHON_ARGS...`.

So the worker has its device before Python imports anything, and a keeper of its own.
"""

from __future__ import annotations

import os
import sys

from kernelgrid.runner import keeper
from kernelgrid.runner.plan import JOB_VARIABLE, Job, environ_with

WORKER_VARIABLE = "KERNELGRID_WORKER"


def main(slot: int, arguments: list[str]) -> None:
    job = Job.load(os.environ[JOB_VARIABLE])
    keeper.fork(job.journal, f"{job.log}.{slot}")
    variables = {**job.slots[slot % len(job.slots)], WORKER_VARIABLE: str(slot)}
    keeper.become(["python", *arguments], environ_with(variables))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
