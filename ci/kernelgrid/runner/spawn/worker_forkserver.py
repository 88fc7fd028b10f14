"""Forks xdist's workers from a process that has `preload` imported, and has not started pytest.

xdist can only start a program. So the launcher hands over its pipes, and lasts as long as the
worker does.
"""

from __future__ import annotations

import functools
import json
import os
import signal
import socket
import sys
from typing import NoReturn

from kernelgrid.base.processes import fork_child
from kernelgrid.protocol.plan import Job, environ_with
from kernelgrid.runner.spawn import keeper
from kernelgrid.runner.spawn.preloading import reseed
from kernelgrid.runner.spawn.worker_launcher import WORKER_VARIABLE


def can_serve(job: Job) -> bool:
    """Whether a job's workers can be forked.

    They cannot on several devices, where each needs its own variable before its imports. Nor
    with the project's own code, which may be measured for coverage or ask for its worker's id.
    """
    if not job.allow_workers or len(job.slots) < 2:
        return False
    if not (job.held == 1 if job.plan.vendor else job.plan.preload):
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in job.plan.preload)
    return all(file.startswith((f"{sys.prefix}/", f"{sys.base_prefix}/")) for file in files)


def start(job: Job) -> None:
    """Leave a server running, which launchers can ask for a worker."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address(job))
        except OSError:  # such as too long a path; workers then start afresh
            return
        listener.listen()

        def orphan_the_server() -> NoReturn:
            # It falls to the keeper, so that pytest has no child that it did not start.
            fork_child(functools.partial(_serve, job, listener))
            os._exit(0)

        os.waitpid(fork_child(orphan_the_server), 0)


def _serve(job: Job, listener: socket.socket) -> NoReturn:
    keeper.Captures().close()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers report through the journal
    while True:
        launcher, _ = listener.accept()
        fork_child(functools.partial(_keep_worker, job, listener, launcher))
        launcher.close()


def _keep_worker(job: Job, listener: socket.socket, launcher: socket.socket) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    listener.close()
    _, pipes, _, _ = socket.recv_fds(launcher, 1, 2)
    with launcher.makefile() as lines:
        slot, code, environ = json.loads(lines.readline())
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    os.environ.update(environ)
    os.environ.update(environ_with({**job.worker_variables(slot), WORKER_VARIABLE: str(slot)}))
    keeper.run_kept(functools.partial(_work, code), job, job.worker_log(slot), launcher.detach())


def _work(code: str) -> NoReturn:
    """Do what `python -c CODE` would."""
    reseed()
    sys.argv = ["-c"]
    exec(code, {"__name__": "__main__"})
    sys.exit(0)


def address(job: Job) -> str:
    return f"{job.log}.socket"
