"""Follows one pytest process and its workers: enforces deadlines, and lays blame for a death."""

from __future__ import annotations

import re
import signal
import time
from dataclasses import dataclass, field

from kernelgrid.base import processes
from kernelgrid.base.text import LineReader, clip, find_line, last_lines
from kernelgrid.model.results import WHOLE_SUITE, WRONG_USAGE, Result
from kernelgrid.protocol.journal import Event, Ledger
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.spawn.client import Process, read_log
from kernelgrid.runner.spawn.stack_dumps import STACK_SIGNAL, split_stack

_STACK_TIME = 0.3  # between asking for a stack and killing
_START_UP = 20  # on top of the timeout, while no process has a step with a deadline
_PYTEST_FAILED, _PYTEST_INTERNAL, _PYTEST_USAGE, _PYTEST_EMPTY = 1, 3, 4, 5
_WHERE = {
    "launch": " at start-up",
    "start": " at start-up",
    "collect": " in collection",
    "finish": " as pytest finished",
    "exit": " at exit",
}


@dataclass
class _Step:
    """What one process is doing."""

    kind: str  # launch, start, collect, test, finish, exit, retired; or "" between steps
    test: str = ""
    code: int = 0  # at the end: the code that pytest means to exit with
    offset: int = 0  # where the process's log stood
    is_worker: bool = False
    since: float = field(default_factory=time.monotonic)
    overdue: bool = False


class Watch:
    def __init__(self, ledger: Ledger, job: Job, timeout: float) -> None:
        self._ledger = ledger
        self._job = job
        self._timeout = timeout
        self._steps: dict[int, _Step] = {}
        self._last_event = time.monotonic()
        self._has_exited = False
        self._saw_failure = False  # one that pytest saw too, unlike a known one
        self._all_went_well = True
        self._end_offsets: dict[int, int] = {}  # where each log stood after the last test
        self.finished: set[str] = set()  # tests that got a result
        self.broken: list[str] = []  # files that could not be collected
        self.has_collected = False
        self.had_workers = False
        self.had_fault = False
        self.was_stopped = False

    def follow(self, process: Process) -> None:
        while not process.has_ended():
            self._take_in_events()
            if not self._enforce_deadlines():
                process.kill()
                break
        self._take_in_events()
        for step in self._steps.values():  # these have lost their keeper too
            self._blame(step, {"code": None, "log": self._job.log})
        if not self._has_exited and not self.had_fault:
            said = last_lines(process.server_output(), 5)
            self._record(WHOLE_SUITE, Result("error", f"pytest did not start: {said}"))

    def _take_in_events(self) -> None:
        for event in self._ledger.update():
            self._last_event = time.monotonic()
            match event["event"]:
                case "busy":
                    self._steps[event["pid"]] = step = _Step(**event["step"])
                    self.had_workers |= step.is_worker
                    if step.kind == "finish":
                        self._end_offsets[event["pid"]] = step.offset
                case "result" if "pid" in event:
                    result = Result(**event["result"])
                    self._saw_failure |= self._job.is_failure(event["test"], result)
                    self._all_went_well &= not result.bad and result.status not in (
                        "xfailed",
                        "flaky",
                    )
                    self._close(event["test"], event["kind"])
                    self._steps[event["pid"]] = _Step("", is_worker=self.had_workers)
                case "collected":
                    self.has_collected = True
                case "stopped":
                    self.was_stopped = True
                case "retired":
                    self._steps[event["pid"]] = _Step("retired")
                    self.had_fault = True
                case "exited":
                    self._has_exited = True
                    self._blame(self._steps.pop(event["pid"], _Step("launch")), event)
                    self._read_last_words(event)

    def _enforce_deadlines(self) -> bool:
        """False if the whole suite must be killed, since no one process is to blame."""
        now = time.monotonic()
        for pid, step in self._steps.items():
            if self._is_waiting(step):
                step.since = now
            late = now - step.since - self._timeout
            if step.kind and late > 0:
                if not step.overdue:
                    processes.kill(pid, STACK_SIGNAL)
                    step.overdue, step.since = True, now - self._timeout
                elif late > _STACK_TIME:
                    processes.kill(pid)
        if now - self._last_event < self._timeout + _START_UP:
            return True
        self._take_in_events()
        message = f"pytest made no progress for {self._timeout + _START_UP:g} s"
        self._record(WHOLE_SUITE, Result("timeout", message, output=read_log(self._job.log)))
        for step in self._steps.values():
            step.kind = step.kind if step.overdue else "retired"
        return False

    def _is_waiting(self, step: _Step) -> bool:
        """A worker can exit only once its controller finishes, and that waits for the workers."""
        others = self._steps.values()
        if step.is_worker:
            return step.kind == "exit" and all(o.is_worker or not o.kind for o in others)
        return step.kind == "finish" and any(other.is_worker for other in others)

    def _blame(self, step: _Step, exit: Event) -> None:
        """Turn the end of a process into a result, unless it ended as it said it would."""
        code = exit["code"]
        if step.kind == "retired" or (step.kind == "launch" and code == 0):  # as for --version
            return
        # xdist kills the launcher of a worker that is slow to exit.
        was_given_up = step.kind == "exit" and step.is_worker and code in (None, -signal.SIGKILL)
        as_announced = step.kind in ("finish", "exit") and code == step.code
        if as_announced and self._is_explained(code):
            return
        log, stack = split_stack(read_log(exit["log"], step.offset))
        stdout, stderr = exit.get("stdout", ""), exit.get("stderr", "")
        how = "vanished" if code is None else processes.describe_exit(code)
        said = last_lines(stderr or log, 3)
        where = _WHERE.get(step.kind, "")
        if as_announced or (step.kind in ("launch", "start", "finish") and code and code > 0):
            log = read_log(exit["log"])
            status, message = "error", f"pytest {how}: {_complaint(log)}"
        elif step.overdue or was_given_up:
            limit = self._timeout if step.overdue else round(time.monotonic() - step.since)
            status, message = "timeout", f"no end{where} after {limit:g} s"
        else:
            status = "error" if step.kind in ("finish", "exit") else "crashed"
            message = how + where + (f": {said}" if said else "")
        output = clip("\n".join(filter(None, [stdout, stderr, log])))
        result = Result(status, message, stack, output, time.monotonic() - step.since)
        if code == _PYTEST_USAGE and self._job.plan.pytest_args and "ERROR: " in log:
            result.properties = {WRONG_USAGE: "true"}
        if step.overdue:
            result.seconds += self._timeout
        self._close(step.test, step.kind)
        self._record(step.test or WHOLE_SUITE, result)

    def _is_explained(self, code: int) -> bool:
        """Whether the results account for pytest's exit code. A coverage floor is not in them."""
        if code == _PYTEST_INTERNAL:
            return self.had_fault and bool(self.finished or self.broken)
        if code in (0, _PYTEST_EMPTY) or self.had_fault or (self.broken and not self.has_collected):
            return True
        if code == _PYTEST_FAILED and self._job.todo is not None:
            return True  # a floor for the whole suite says nothing of a part of it
        if (
            code == _PYTEST_FAILED
            and self.had_workers
            and self._ledger.collected
            and not self.finished
        ):
            return True  # the suite gets another try, without workers
        return self._saw_failure or (self.was_stopped and bool(self._ledger.unfinished()))

    def _read_last_words(self, exit: Event) -> None:
        """A summary printed at the end, unless it may be pytest quoting a test that failed."""
        start = self._end_offsets.get(exit["pid"])
        if start is not None and self._all_went_well and not self.had_fault and self._job.suite:
            with open(exit["log"], "rb") as log:
                pieces = LineReader(log.fileno(), start).pieces(finished=True)
                if line := find_line(self._job.suite.fail_on, pieces):
                    self._record(WHOLE_SUITE, Result("failed", f"printed at the end: {line}"))

    def _close(self, test: str, kind: str) -> None:
        if kind == "test":
            self.finished.add(test)
        elif kind == "collect" and test and test not in self._job.broken:
            self.broken.append(test)

    def _record(self, test: str, result: Result) -> None:
        self.had_fault = True
        self._ledger.journal.add_result(test, result)


def _complaint(log: str) -> str:
    """The lines in which pytest or a plugin says what is wrong."""
    lines = re.findall(r"^(?:E  |ERROR|FAIL|INTERNALERROR|\S+: error:).*", log, re.MULTILINE)
    return last_lines("\n".join(lines) or log, 3)
