"""Imports pytest and `preload` once, then forks a kept process for each job.

Usage: forkserver SOCKET WRITE_BYTECODE [MODULE...]. A request is one byte on the socket, with
descriptors: the job's lifeline, on which the path of its file follows, and its locks.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import importlib.util
import os
import pkgutil
import signal
import socket
import sys
from collections.abc import Sequence
from typing import NoReturn

from kernelgrid.base.processes import fork_child
from kernelgrid.protocol.plan import JOB_VARIABLE, Job
from kernelgrid.runner.spawn import keeper, worker_forkserver
from kernelgrid.runner.spawn.environment_check import check_environment
from kernelgrid.runner.spawn.preloading import reseed, writing_bytecode

_PLUGIN = "kernelgrid.runner.plugin.main"
_MAX_DESCRIPTORS = 253  # Linux's limit for one message


def main(requests: socket.socket, write_bytecode: bool, preload: Sequence[str]) -> NoReturn:
    _import_ahead(preload, write_bytecode)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers report through the journal
    while True:
        _, fds, _, _ = socket.recv_fds(requests, 1, _MAX_DESCRIPTORS)
        if not fds:
            os._exit(0)
        fork_child(functools.partial(_keep_job, requests, fds))
        for fd in fds:
            os.close(fd)


def _import_ahead(preload: Sequence[str], write_bytecode: bool) -> None:
    gc.disable()  # imports make much to scan, and next to no garbage
    with writing_bytecode(write_bytecode):
        # pytest must be first to import its plugins, or it warns that it cannot rewrite them.
        for module in (*_pytest_itself(), "execnet", _PLUGIN, *preload):
            with contextlib.suppress(Exception):  # the check of the environment reports it
                importlib.import_module(module)
    gc.freeze()  # so that no child copies, or tears down, what was imported here
    gc.enable()


def _pytest_itself() -> list[str]:
    """pytest's modules, with those that it imports only as it starts."""
    spec = importlib.util.find_spec("_pytest")
    parts = pkgutil.iter_modules(spec.submodule_search_locations) if spec else ()
    return ["pytest", "pdb", *(f"_pytest.{p.name}" for p in parts if "pytester" not in p.name)]


def _keep_job(requests: socket.socket, fds: list[int]) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    requests.close()
    os.setsid()
    lifeline, *locks = fds
    os.environ[JOB_VARIABLE] = os.fsdecode(os.read(lifeline, 4096))
    job = Job.load(os.environ[JOB_VARIABLE])
    keeper.run_kept(functools.partial(_do_job, job), job, job.log, lifeline, locks)


def _do_job(job: Job) -> NoReturn:
    os.dup2(2, 1)
    reseed()
    if job.suite is None:
        check_environment(job)
        os._exit(0)
    if job.suite.command:
        keeper.become(job.suite.command, dict(os.environ))
    if worker_forkserver.can_serve(job):
        worker_forkserver.start(job)
    plugins = [word for plugin in job.plan.plugins for word in ("-p", plugin)]
    _run_pytest([*plugins, *(job.suite.pytest or ()), *job.plan.choice.arguments])


def _run_pytest(arguments: list[str]) -> NoReturn:
    import pytest

    sys.argv = ["pytest", "-p", _PLUGIN, *arguments]
    code = int(pytest.main(sys.argv[1:]))
    if "triton" in sys.modules:  # its bindings would report what is frozen as leaked
        gc.unfreeze()
    sys.exit(code)  # a normal exit, not os._exit, so that a crash or a hang at exit shows


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2] == "1", sys.argv[3:])
