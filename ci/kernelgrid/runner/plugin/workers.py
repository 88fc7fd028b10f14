"""Settles how many xdist workers there are, where they run, and whether they may begin."""

from __future__ import annotations

import os
import resource
import shlex
import sys
from collections.abc import Generator, Iterable, Sequence
from typing import Any

import pytest

from kernelgrid.hardware.locks import machine_cores
from kernelgrid.protocol.entry import entry
from kernelgrid.protocol.events import Collected, Remarked, StepKind, WorkersRefused
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.plugin.lowering import why_fewer_workers
from kernelgrid.runner.plugin.recorder import Recorder
from kernelgrid.runner.plugin.timings import ON_EACH, is_benchmark
from kernelgrid.runner.spawn.worker_forkserver import address
from kernelgrid.runner.spawn.worker_launcher import NO_SERVER

_MARKS_FOR_ONE_PROCESS = {"dependency", "depends", "incremental", "order"}


def why_one_process(items: Iterable[pytest.Item]) -> str:
    """What would change if these tests ran in workers, as far as can be seen."""
    for item in items:
        if is_benchmark(item):
            return "it has benchmarks"
        if any(mark.name in _MARKS_FOR_ONE_PROCESS for mark in item.iter_markers()):
            return "its tests depend on their order"
    return ""


class Workers:
    """Only for a process that is no worker itself."""

    def __init__(self, job: Job, recorder: Recorder) -> None:
        assert job.suite
        self._job = job
        self._suite = job.suite
        self._recorder = recorder
        self._surroundings = _surroundings()
        self._first: Collected | None = None
        self._runs_on_each = False
        self._are_optional = False  # neither -n nor `workers` asks for them
        self.are_unasked = False  # nor does `per-device`

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, Any, Any]:
        early = early_config.known_args_namespace  # pytest-cov looks for workers this soon
        if hasattr(early, "numprocesses"):
            early.numprocesses = self._count(early)
        return (yield)

    def configure(self, option: Any) -> None:
        """Fit xdist's options to the slots, if it is installed."""
        if not hasattr(option, "numprocesses"):
            if self._job.shares_devices:
                self._recorder.add(Remarked("it runs in one process, since it has no pytest-xdist"))
            return
        asked = option.numprocesses
        option.numprocesses = self._count(option)
        self._say_if_lowered(asked, max(1, option.numprocesses), option.dist)
        option.maxworkerrestart = "0"  # the supervisor resumes, on the same slots
        self._runs_on_each = option.dist == "each"
        is_auto = self._suite.workers is None and asked is None
        self._are_optional = bool(is_auto and option.numprocesses and option.dist == "no")
        self.are_unasked = self._are_optional and self._suite.per_device == 1
        if self.are_unasked:
            option.dist = "loadfile"  # the tests of a file keep their order, and their process

    def _count(self, option: Any) -> int:
        """The user's -n is used, up to what the suite's devices may hold."""
        most = self._job.held if option.dist == "each" else len(self._job.slots)
        count = option.numprocesses if isinstance(option.numprocesses, int) else most
        if self._job.plan.vendor:
            count = min(count, most)
        return count if count > 1 and self._job.allow_workers else 0

    def _say_if_lowered(self, asked: int | str | None, count: int, dist: str) -> None:
        job = self._job
        if not (asked and job.plan.vendor and job.allow_workers):
            return
        # "auto" means the slots, which surprises only where that leaves one process.
        by_auto = machine_cores() if count == 1 else count
        wanted = asked if isinstance(asked, int) else by_auto
        if count >= wanted:
            return
        if dist == "each":
            why = "--dist=each runs the tests once on each device. For more, use another --dist"
        elif job.plan.choice.is_one_test:
            why = "--kg-test picks single tests. For more, put * in its pattern"
        else:
            why = why_fewer_workers(job, wanted)
        self._recorder.add(Remarked(f"-n {asked} is lowered to {count}, since {why}"))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        self._recorder.begin(StepKind.IDLE)  # from here on, the workers have the deadlines
        self._recorder.journal.skip_to_end()
        if self._job.shares_devices:
            # xdist gives all workers 10 s to exit, which many on one device may need more than.
            session: Any = config.pluginmanager.getplugin("dsession")
            session.nodemanager.EXIT_TIMEOUT += self._suite.timeout
        # What a conftest.py has changed may be meant for the workers.
        surroundings = _surroundings()
        if self._are_optional and surroundings[0] != self._surroundings[0]:
            self._refuse("it changes the current folder")
        for slot, spec in enumerate(specs):
            if spec.popen:
                may_fork = surroundings == self._surroundings and not spec.python
                server = address(self._job) if may_fork else NO_SERVER
                launcher = [*entry("spawn.worker_launcher"), str(slot), server]
                python = spec.python or shlex.quote(sys.executable)
                spec.python = f"{python} {shlex.join(launcher)}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[ON_EACH] = self._runs_on_each

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        """No test has begun yet. xdist deals tests out by their place, so all must agree on it."""
        for event in self._recorder.journal.new_events():
            if not isinstance(event, Collected):
                continue
            self._first = self._first or event
            if self._are_optional and event.why_one_process:
                self._refuse(event.why_one_process)
            agrees = (event.tests, event.cases) == (self._first.tests, self._first.cases)
            if not agrees and not self._runs_on_each:
                self._refuse("its cases differ from one process to the next")

    def _refuse(self, reason: str) -> None:
        self._recorder.add(WorkersRefused(reason))
        self._recorder.retire()


def _surroundings() -> list[object]:
    """What a new process takes over from this one. The current folder comes first."""
    mask = os.umask(0o077)
    os.umask(mask)
    limits = [resource.getrlimit(n) for name, n in vars(resource).items() if "RLIMIT_" in name]
    return [os.getcwd(), dict(os.environ), mask, limits, machine_cores()]
