"""A pytest process's line to the supervisor: says what it is about to do, before it does it."""

from __future__ import annotations

import os
from typing import NoReturn

import pytest

from kernelgrid.base.syscalls import real
from kernelgrid.base.text import MESSAGE_CAP, clip
from kernelgrid.model.results import Result
from kernelgrid.protocol.journal import Journal
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.spawn.keeper import Captures
from kernelgrid.runner.spawn.stack_dumps import offer_stack


class Recorder:
    def __init__(self, job: Job, *, is_worker: bool) -> None:
        self.is_worker = is_worker
        self.captures = Captures()
        self.log = os.dup(2)  # where output goes that pytest does not capture
        self._journal = Journal(job.journal)
        self._pid = os.getpid()
        if is_worker:
            os.dup2(2, 1)  # xdist would discard it, and with it any line that says FAIL
        offer_stack(self.log)
        self.begin("start")

    def add(self, event: str, **fields: object) -> None:
        if real.getpid() == self._pid:  # not from a fork, such as pytest-forked's
            self._journal.add(event, pid=self._pid, **fields)

    def begin(self, kind: str, test: str = "", code: int = 0) -> None:
        step = {"kind": kind, "test": test, "code": code, "is_worker": self.is_worker}
        self.add("busy", step={**step, "offset": self.log_size()})

    def finish(self, kind: str, test: str, result: Result) -> None:
        if real.getpid() != self._pid:
            real.exit(1)  # a test's fork has fallen back into pytest, and would run the rest too
        self._journal.add_result(test, result, pid=self._pid, kind=kind)

    def retire(self) -> NoReturn:
        """Leave at once: with a dead device, teardown may hang."""
        self.add("retired")
        os._exit(1)

    def log_size(self) -> int:
        return int(real.lseek(self.log, 0, os.SEEK_END))  # it is only ever appended to

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        self.captures.show()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.add("stopped", reason=clip(str(excinfo.value) or excinfo.typename, MESSAGE_CAP))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if reason := session.shouldfail or session.shouldstop:
            self.add("stopped", reason=clip(str(reason), MESSAGE_CAP))
        self.begin("finish", code=0 if self.is_worker else int(session.exitstatus))
