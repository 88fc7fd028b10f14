"""The pytest plugin: puts its parts together.

PYTEST_DONT_REWRITE, since the fork server imports this before pytest does.
"""

from __future__ import annotations

import gc
import os
from collections.abc import Generator, Iterator

import pytest

from kernelgrid.protocol.plan import JOB_VARIABLE, Job
from kernelgrid.runner.plugin import timings
from kernelgrid.runner.plugin.collection import Collection
from kernelgrid.runner.plugin.device_use import DeviceUse
from kernelgrid.runner.plugin.naming import Names
from kernelgrid.runner.plugin.options import Options
from kernelgrid.runner.plugin.printed_failures import PrintedFailures
from kernelgrid.runner.plugin.recorder import Recorder
from kernelgrid.runner.plugin.scratch_paths import ScratchPaths
from kernelgrid.runner.plugin.selection import Selection
from kernelgrid.runner.plugin.shared_fixtures import SharedFixtures
from kernelgrid.runner.plugin.slot_guard import SlotGuard
from kernelgrid.runner.plugin.thread_errors import ThreadErrors
from kernelgrid.runner.plugin.verdicts import Verdicts
from kernelgrid.runner.plugin.workers import Workers
from kernelgrid.runner.spawn.installed_first import guard_imports
from kernelgrid.runner.spawn.worker_launcher import WORKER_VARIABLE

_WHILE_COLLECTING = 100_003  # objects between two collections; odd, so that no user picks it


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # The first hook of all: no conftest has been imported, and no output is captured yet.
    guard_imports()  # a worker in an environment that is not ours has not done so yet
    for part in _parts(Job.load(os.environ[JOB_VARIABLE]), parser):
        pluginmanager.register(part)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{timings.MARK}: never share a device with other tests")


def _parts(job: Job, parser: pytest.Parser) -> Iterator[object]:
    assert job.suite
    slot = os.environ.pop(WORKER_VARIABLE, None)
    recorder = Recorder(job, is_worker=slot is not None)
    names = Names(recorder.journal.redactor)
    printed = PrintedFailures(job.suite.fail_on, recorder)
    shared_fixtures = SharedFixtures(recorder)
    workers = None if recorder.is_worker else Workers(job, recorder)
    yield from (recorder, printed, shared_fixtures)
    yield Collection(job, recorder, names, Selection(job, names, parser))
    yield Verdicts(job, recorder, names, printed, shared_fixtures)
    yield Options(job, recorder, workers)
    yield timings.BenchmarkTimes()
    if workers:
        yield from (workers, ScratchPaths(job))
    if job.suite.fail_on_thread_error:
        yield ThreadErrors()
    log = job.log if slot is None else job.worker_log(int(slot))
    if job.plan.vendor:
        yield SlotGuard(job, recorder, log)
    if job.plan.needs_proof:
        yield DeviceUse(job, log)


@pytest.hookimpl(wrapper=True)
def pytest_collection() -> Generator[None, object, object]:
    """Tests are collected to be kept, so the garbage collector has little to find meanwhile."""
    usual = gc.get_threshold()
    gc.set_threshold(_WHILE_COLLECTING, *usual[1:])
    try:
        return (yield)
    finally:
        young, *older = gc.get_threshold()  # which the user's code may have set meanwhile
        gc.set_threshold(usual[0] if young == _WHILE_COLLECTING else young, *older)
