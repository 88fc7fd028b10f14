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
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.spawn import keeper
from kernelgrid.runner.spawn.preloading import reseed


def can_serve(job: Job) -> bool:
    """Whether a job's workers can be forked.

    They cannot on hardware, where each needs its own device's variable before its imports. Nor
    with the project's own code, which may be measured for coverage or ask for its worker's id.
    """
    if job.plan.vendor or not job.plan.preload or not job.allow_workers or len(job.slots) < 2:
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in job.plan.preload)
    return all(file.startswith((f"{sys.prefix}/", f"{sys.base_prefix}/")) for file in files)


def start(job: Job) -> None:
    """Leave a server running, which launchers can ask for a worker."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(_address(job))
        except OSError:  # such as too long a path; workers then start afresh
            return
        listener.listen()

        def orphan_the_server() -> NoReturn:
            # It falls to the keeper, so that pytest has no child that it did not start.
            fork_child(functools.partial(_serve, job, listener))
            os._exit(0)

        os.waitpid(fork_child(orphan_the_server), 0)


def hand_over_pipes(job: Job, log: str, code: str, environ: dict[str, str]) -> bool:
    """The launcher's side. Returns when the worker has ended, or False if there is no server."""
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(_address(job))
        except OSError:
            return False
        socket.send_fds(server, [b"."], [0, 1])
        server.sendall(json.dumps([log, code, environ]).encode() + b"\n")
        for fd in (0, 1):  # xdist takes the end of these pipes for the end of its worker
            os.dup2(2, fd)
        server.recv(1)
    return True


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
        log, code, environ = json.loads(lines.readline())
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    os.environ.update(environ)
    keeper.run_kept(functools.partial(_work, code), job, log, launcher.detach())


def _work(code: str) -> NoReturn:
    """Do what `python -c CODE` would."""
    reseed()
    sys.argv = ["-c"]
    exec(code, {"__name__": "__main__"})
    sys.exit(0)


def _address(job: Job) -> str:
    return f"{job.log}.socket"
