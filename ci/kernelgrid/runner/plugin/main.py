"""The pytest plugin: puts its parts together, and settles who runs where.

PYTEST_DONT_REWRITE, since the fork server imports this before pytest does.
"""

from __future__ import annotations

import gc
import os
import resource
import shlex
import sys
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from kernelgrid.hardware.locks import machine_cores
from kernelgrid.protocol.entry import entry
from kernelgrid.protocol.events import Configured, StepKind
from kernelgrid.protocol.plan import JOB_VARIABLE, Job
from kernelgrid.runner.plugin.collection import Collection
from kernelgrid.runner.plugin.naming import Names
from kernelgrid.runner.plugin.printed_failures import PrintedFailures
from kernelgrid.runner.plugin.recorder import Recorder
from kernelgrid.runner.plugin.selection import Selection
from kernelgrid.runner.plugin.shared_fixtures import SharedFixtures
from kernelgrid.runner.plugin.verdicts import Verdicts
from kernelgrid.runner.spawn.worker_launcher import WORKER_VARIABLE

_NEVER = 1 << 30


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # The first hook of all: no conftest has been imported, and no output is captured yet.
    job = Job.load(os.environ[JOB_VARIABLE])
    recorder = Recorder(job, is_worker=os.environ.pop(WORKER_VARIABLE, None) is not None)
    assert job.suite
    names = Names(recorder.journal.redactor)
    printed = PrintedFailures(job.suite.fail_on, recorder)
    shared_fixtures = SharedFixtures(recorder)
    collection = Collection(job, recorder, names, Selection(job, names, parser))
    verdicts = Verdicts(job, recorder, names, printed, shared_fixtures)
    for part in (recorder, collection, printed, shared_fixtures, verdicts, Options(job, recorder)):
        pluginmanager.register(part)


@pytest.hookimpl(wrapper=True)
def pytest_collection() -> Generator[None, object, object]:
    """Tests are collected to be kept, so full passes of the garbage collector can wait."""
    young, middle, usual = gc.get_threshold()
    gc.set_threshold(young, middle, _NEVER)
    try:
        return (yield)
    finally:
        young, middle, old = gc.get_threshold()  # which the user's code may have set meanwhile
        gc.set_threshold(young, middle, usual if old == _NEVER else old)


class Options:
    """Fits the user's options to a run that has slots, and may take several processes."""

    def __init__(self, job: Job, recorder: Recorder) -> None:
        self._job = job
        self._recorder = recorder
        self._surroundings = _surroundings()
        # Installed plugins come next, and pytest would rewrite them at every start.
        self._users_setting = sys.dont_write_bytecode
        sys.dont_write_bytecode &= not job.plan.write_bytecode

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, Any, Any]:
        sys.dont_write_bytecode = self._users_setting
        early = early_config.known_args_namespace  # pytest-cov looks for workers this soon
        if hasattr(early, "numprocesses") and not self._recorder.is_worker:
            early.numprocesses = self._worker_count(early.numprocesses)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        option = config.option
        option.continue_on_collection_errors = True
        if not self._recorder.is_worker:
            xml = getattr(option, "xmlpath", None) or ""
            xml = xml and os.path.abspath(os.path.expanduser(os.path.expandvars(xml)))
            runs_on_each_worker = getattr(option, "dist", "") == "each"
            self._recorder.add(Configured(option.maxfail or 0, xml, runs_on_each_worker))
            if hasattr(option, "numprocesses"):
                option.numprocesses = self._worker_count(option.numprocesses)
                option.maxworkerrestart = "0"  # the supervisor resumes, on the same slots
        if option.maxfail:
            option.maxfail = max(1, option.maxfail - self._job.failures)
        code = yield
        self._recorder.begin(StepKind.EXIT, code=0 if self._recorder.is_worker else int(code))
        return code

    def _worker_count(self, asked: int | str | None) -> int:
        """The user's -n is used, up to the number of devices."""
        slots = len(self._job.slots)
        count = asked if isinstance(asked, int) else slots
        if self._job.plan.vendor:
            count = min(count, slots)
        return count if count > 1 and self._job.allow_workers else 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._recorder.begin(StepKind.IDLE)  # from here on, the workers have the deadlines
        # What a conftest.py has changed may be meant for the workers.
        is_unchanged = _surroundings() == self._surroundings
        for slot, spec in enumerate(specs):
            if spec.popen:
                how = "fork" if is_unchanged and not spec.python else "fresh"
                python = spec.python or shlex.quote(sys.executable)
                spec.python = f"{python} {shlex.join(entry('spawn.worker_launcher'))} {slot} {how}"


def _surroundings() -> list[object]:
    """What a new process takes over from this one."""
    mask = os.umask(0o077)
    os.umask(mask)
    limits = [resource.getrlimit(n) for name, n in vars(resource).items() if "RLIMIT_" in name]
    return [os.getcwd(), dict(os.environ), mask, limits, machine_cores()]
