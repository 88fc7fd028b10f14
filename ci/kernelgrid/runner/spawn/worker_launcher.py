"""Stands in for `python` when xdist starts a worker: `launcher SLOT fork|fresh PYTHON_ARGS...`.

So the worker has its device before Python imports anything, and a keeper of its own.
"""

from __future__ import annotations

import os
import sys

from kernelgrid.protocol.plan import JOB_VARIABLE, Job, environ_with
from kernelgrid.runner.spawn import keeper
from kernelgrid.runner.spawn.worker_forkserver import hand_over_pipes

WORKER_VARIABLE = "KERNELGRID_WORKER"


def main(slot: int, may_fork: bool, arguments: list[str]) -> None:
    job = Job.load(os.environ[JOB_VARIABLE])
    log = job.worker_log(slot)
    variables = {**job.slots[slot % len(job.slots)], WORKER_VARIABLE: str(slot)}
    is_plain = arguments[:-1] == ["-u", "-c"]  # any other option takes a new interpreter
    if may_fork and is_plain and hand_over_pipes(job, log, arguments[-1], environ_with(variables)):
        return
    keeper.run_kept(
        lambda: keeper.become(["python", *arguments], environ_with(variables)), job, log
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "fork", sys.argv[3:])
