"""Forks xdist's workers from a process that has `preload` imported, and has not started pytest.

xdist can only start a program. So the launcher lends its pipes, and lasts as long as the
worker does.
"""

from __future__ import annotations

import json
import os
import signal
import socket
import sys

from kernelgrid.protocol.plan import Job
from kernelgrid.runner.spawn import keeper


def can_serve(job: Job) -> bool:
    """Not on hardware, where each worker needs its own device's variable before its imports.

    Nor with the project's own code, which may be measured for coverage or ask for its worker's id.
    """
    if job.plan.vendor or not job.plan.preload or not job.allow_workers or len(job.slots) < 2:
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in job.plan.preload)
    return all(file.startswith((f"{sys.prefix}/", f"{sys.base_prefix}/")) for file in files)


def fork(job: Job) -> str | None:
    """Returns None at once; and later, in each worker, the Python code that xdist wants run."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(_address(job))
        except OSError:  # such as too long a path; workers then start afresh
            return None
        listener.listen()
        if pid := os.fork():
            os.waitpid(pid, 0)
            return None
        if os.fork():  # leaves it to the keeper, so that pytest has no child that it did not start
            os._exit(0)
        keeper.Captures().close()
        launcher = _serve(listener)
    _, pipes, _, _ = socket.recv_fds(launcher, 1, 2)
    with launcher.makefile() as lines:
        log, code, environ = json.loads(lines.readline())
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    os.environ.update(environ)
    keeper.fork(job.journal, log, launcher.detach())
    return str(code)


def lend(job: Job, log: str, code: str, environ: dict[str, str]) -> bool:
    """The launcher's side. Returns when the worker has ended, or False if there is no nursery."""
    with socket.socket(socket.AF_UNIX) as nursery:
        try:
            nursery.connect(_address(job))
        except OSError:
            return False
        socket.send_fds(nursery, [b"."], [0, 1])
        nursery.sendall(json.dumps([log, code, environ]).encode() + b"\n")
        for fd in (0, 1):  # xdist takes the end of these pipes for the end of its worker
            os.dup2(2, fd)
        nursery.recv(1)
    return True


def _serve(listener: socket.socket) -> socket.socket:
    """Return only in a process that has been forked for a launcher."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers report through the journal
    while True:
        launcher, _ = listener.accept()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return launcher
        launcher.close()


def _address(job: Job) -> str:
    return f"{job.log}.socket"
