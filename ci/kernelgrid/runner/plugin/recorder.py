"""A pytest process's line to the supervisor: says what it is about to do, before it does it."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import NoReturn

import pytest

from kernelgrid.base.syscalls import real
from kernelgrid.model.results import Attempt
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import Announced, Busy, Event, Finished, Step, StepKind, Stopped
from kernelgrid.protocol.journal import Journal
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.spawn.keeper import Captures
from kernelgrid.runner.spawn.stack_dumps import offer_stack


class Recorder:
    def __init__(self, job: Job, *, is_worker: bool) -> None:
        self.is_worker = is_worker
        self.captures = Captures()
        self.log = os.dup(2)  # where output goes that pytest does not capture
        self.journal = Journal(job.journal)
        self._round = job.round
        self.pid = os.getpid()
        if is_worker:
            os.dup2(2, 1)  # xdist would discard it, and with it any line that says FAIL
        offer_stack(self.log)
        self.begin(StepKind.START)

    def add(self, event: Event) -> None:
        if real.getpid() == self.pid:  # not from a fork, such as pytest-forked's
            self.journal.add(event)

    def begin(self, kind: StepKind, test: str = "", code: int = 0) -> None:
        self._step = Step(kind, test, code, self.log_size(), self.is_worker)
        self.add(Busy(self.pid, self._step))

    def announce(self, case: str) -> None:
        """Say which of its own cases the running test begins. Its deadline stays as it is."""
        self.add(Announced(self.pid, self._step.test, case))

    def mark_shared(self, is_shared: bool) -> None:
        """Say that the running test begins, or ends, the teardown of a shared fixture."""
        if self._step.kind is StepKind.TEST:
            self.add(Busy(self.pid, replace(self._step, is_shared=is_shared)))

    def finish(
        self,
        kind: StepKind,
        test: str,
        attempt: Attempt,
        *,
        is_rerun: bool = False,
        is_shared: bool = False,
    ) -> None:
        if real.getpid() != self.pid:
            real.exit(1)  # a test's fork has fallen back into pytest, and would run the rest too
        self.add(Finished(test, attempt, self._round, self.pid, kind, is_rerun, is_shared))

    def give_up(self, reason: str) -> NoReturn:
        """End the suite, with an error."""
        self.finish(StepKind.IDLE, WHOLE_SUITE, Attempt(Status.ERROR, reason))
        self.add(Stopped(reason))
        self.retire()

    def retire(self) -> NoReturn:
        """Leave at once: with a dead device, teardown may hang."""
        self.begin(StepKind.RETIRED)
        os._exit(1)

    def log_size(self) -> int:
        return int(real.lseek(self.log, 0, os.SEEK_END))  # it is only ever appended to

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self.captures.show()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.add(Stopped(str(excinfo.value) or excinfo.typename))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if reason := session.shouldfail or session.shouldstop:
            self.add(Stopped(str(reason)))
        self.begin(StepKind.FINISH, code=0 if self.is_worker else int(session.exitstatus))
