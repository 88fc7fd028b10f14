"""Imports pytest and `preload` once, then forks a kept process for each job.

Usage: forkserver SOCKET WRITE_BYTECODE [MODULE...]. A request is one byte on the socket, with
descriptors: the job's lifeline, on which the path of its file follows, and its locks.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import os
import pkgutil
import signal
import socket
import sys
import traceback
from collections.abc import Iterator, Sequence

from kernelgrid.base.text import MESSAGE_CAP, clip
from kernelgrid.hardware import VENDORS
from kernelgrid.protocol.journal import Journal
from kernelgrid.protocol.plan import JOB_VARIABLE, Job
from kernelgrid.runner.spawn import keeper
from kernelgrid.runner.spawn import worker_forkserver as nursery

_XDIST = ("xdist.plugin", "xdist.dsession")
_MAX_DESCRIPTORS = 253  # Linux's limit for one message


def main(requests: socket.socket, write_bytecode: bool, preload: Sequence[str]) -> int:
    gc.disable()  # imports make much to scan, and next to no garbage
    with _bytecode(write_bytecode):
        # pytest must be first to import its plugins, or it warns that it cannot rewrite them.
        for module in (*_pytest_itself(), "execnet", "kernelgrid.runner.plugin.main", *preload):
            with contextlib.suppress(Exception):  # the check of the environment reports it
                importlib.import_module(module)
    gc.freeze()  # so that no child copies, or tears down, what was imported here
    gc.enable()
    job = _serve(requests)
    _reseed()
    if job.suite is None:
        return _check_environment(job)
    if job.suite.command:
        keeper.become(job.suite.command, dict(os.environ))
    if nursery.can_serve(job) and (worker := nursery.fork(job)):
        _reseed()
        sys.argv = ["-c"]
        exec(worker, {"__name__": "__main__"})
        return 0
    return _run_pytest([*(job.suite.pytest or ()), *job.plan.pytest_args])


def _pytest_itself() -> list[str]:
    """With the modules that it imports only as it starts."""
    spec = importlib.util.find_spec("_pytest")
    parts = pkgutil.iter_modules(spec.submodule_search_locations) if spec else ()
    return ["pytest", "pdb", *(f"_pytest.{p.name}" for p in parts if "pytester" not in p.name)]


def _serve(requests: socket.socket) -> Job:
    """Return only in a process that has been forked for a job."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers report through the journal
    while True:
        _, fds, _, _ = socket.recv_fds(requests, 1, _MAX_DESCRIPTORS)
        if not fds:
            os._exit(0)
        if os.fork() == 0:
            break
        for fd in fds:
            os.close(fd)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    requests.close()
    os.setsid()
    lifeline, *locks = fds
    os.environ[JOB_VARIABLE] = os.fsdecode(os.read(lifeline, 4096))
    job = Job.load(os.environ[JOB_VARIABLE])
    keeper.fork(job.journal, job.log, lifeline, locks)
    os.dup2(2, 1)
    return job


def _reseed() -> None:
    """A fresh interpreter would not draw the numbers that its siblings draw."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.seed()


def _run_pytest(arguments: list[str]) -> int:
    import pytest

    sys.argv = ["pytest", "-p", "kernelgrid.runner.plugin.main", *arguments]
    return int(pytest.main(sys.argv[1:]))


def _check_environment(job: Job) -> int:
    """Before each step, journal the state that stands if the step never returns."""
    plan, journal = job.plan, Journal(job.journal)
    needs_pytest = any(suite.pytest is not None for suite in plan.suites)
    health = [plan.health.partition(":")[0]] if plan.health else []
    try:
        with _bytecode(plan.write_bytecode):
            for module in (*["pytest"] * needs_pytest, *plan.preload, *plan.imports, *health):
                journal.add("checking", state="install-failed", step=f"import {module}")
                _really_import(module)
            if plan.write_bytecode:
                for module in _XDIST:
                    importlib.import_module(module)
            confirmed = True
            if plan.vendor:
                journal.add("checking", state="mismatch", step="asking the SDK for the device")
                confirmed = VENDORS[plan.vendor].confirm(plan.devices[0].arch)
    except Exception as error:
        said = "".join(traceback.format_exception_only(error)).strip()
        journal.add(
            "checked", error=clip(said.removeprefix("kernelgrid.hardware.probing."), MESSAGE_CAP)
        )
    else:
        journal.add("checked", error="", confirmed=confirmed)
    os._exit(0)


def _really_import(name: str) -> None:
    module = importlib.import_module(name)
    folders = list(getattr(module, "__path__", ()))
    if not getattr(module, "__file__", None) and folders == [os.path.abspath(name)]:
        raise ModuleNotFoundError(f"it is not installed; {name}/ here is only a folder")


@contextlib.contextmanager
def _bytecode(write: bool) -> Iterator[None]:
    """uv compiles nothing, so under PYTHONDONTWRITEBYTECODE torch would take seconds each time."""
    setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = setting and not write
    yield
    sys.dont_write_bytecode = setting


if __name__ == "__main__":
    # A normal exit, not os._exit, so that a crash or a hang at exit shows.
    sys.exit(main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2] == "1", sys.argv[3:]))
