"""Follows one pytest process and its workers: enforces deadlines, and lays blame for a death."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace

from kernelgrid.base import processes
from kernelgrid.base.logs import LineReader, read_log
from kernelgrid.base.text import last_lines
from kernelgrid.model.results import Attempt
from kernelgrid.model.running_case import with_case
from kernelgrid.model.test_ids import ARGUMENTS, WHOLE_SUITE
from kernelgrid.model.words import Status
from kernelgrid.protocol import events
from kernelgrid.protocol.events import Exited, Finished, Step, StepKind
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.spawn.client import Process
from kernelgrid.runner.spawn.stack_dumps import STACK_SIGNAL, split_stack
from kernelgrid.runner.supervisor.exits import USAGE_ERROR, Ending, Progress, classify_exit
from kernelgrid.runner.supervisor.suite_run import SuiteRun

_STACK_TIME = 0.3  # between asking for a stack and killing
_START_UP = 20  # on top of the timeout, while no process has a step with a deadline
_WHERE = {
    StepKind.LAUNCH: " at start-up",
    StepKind.START: " at start-up",
    StepKind.COLLECT: " in collection",
    StepKind.FINISH: " as pytest finished",
    StepKind.EXIT: " at exit",
}


@dataclass
class _Activity:
    """A process's step, and the clock that runs for it."""

    step: Step
    since: float = field(default_factory=time.monotonic)
    is_overdue: bool = False
    case: str = ""  # the one that the test has announced


class Watchdog:
    def __init__(self, run: SuiteRun, job: Job) -> None:
        self._run = run
        self._job = job
        self._timeout = run.suite.timeout
        self._activities: dict[int, _Activity] = {}  # by pid
        self._last_event = time.monotonic()
        self._has_exited = False
        self._saw_failure = False
        self._has_suite_fault = False
        self._may_quote_failures = False
        self._end_offsets: dict[int, int] = {}  # where each log stood after the last test
        self._quotes: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.finished: set[str] = set()  # tests that got a result
        self.broken: list[str] = []  # files that could not be collected
        self.renamed: dict[str, str] = {}
        self.alone: set[str] = set()  # tests that its workers left, since they shared a device
        self.refusal = ""  # why its workers may not begin
        self.has_collected = False
        self.had_workers = False
        self.had_fault = False
        self.was_stopped = False

    def follow(self, process: Process) -> None:
        while not process.has_ended():
            self._take_in_events()
            self._enforce_deadlines()
            if time.monotonic() - self._last_event > self._timeout + _START_UP:
                self._give_up(process)
                break
        self._take_in_events()
        for pid, activity in self._activities.items():  # these have lost their keeper too
            self._lay_blame(activity, Exited(pid, None, self._job.log))
        if not self._has_exited and not self.had_fault:
            complaint = last_lines(process.server_output(), 5)
            self._add_fault(
                WHOLE_SUITE, Attempt(Status.ERROR, f"pytest did not start: {complaint}")
            )

    def _take_in_events(self) -> None:
        for event in self._run.new_events():
            if isinstance(event, events.Announced):
                self._begin_case(event)  # which is no progress, so it restarts no clock
                continue
            self._last_event = time.monotonic()
            match event:
                case events.Busy():
                    self._begin_step(event.pid, event.step)
                case Finished() if event.pid:
                    self._finish_attempt(event)
                case events.Collected():
                    self.has_collected = True
                    self.renamed |= event.renamed
                    self.alone.update(event.alone)
                case events.WorkersRefused():
                    self.refusal = event.reason
                case events.Quoted():
                    self._quotes[event.pid].append((event.start, event.end))
                case events.Stopped():
                    self.was_stopped = True
                case Exited():
                    self._has_exited = True
                    self.had_workers |= event.log != self._job.log
                    silent = _Activity(Step(StepKind.LAUNCH))
                    self._lay_blame(self._activities.pop(event.pid, silent), event)
                    self._check_final_output(event)

    def _begin_step(self, pid: int, step: Step) -> None:
        self._activities[pid] = _Activity(step)
        self.had_workers |= step.is_worker
        self.had_fault |= step.kind is StepKind.RETIRED
        if step.kind is StepKind.FINISH:
            self._end_offsets[pid] = step.offset

    def _begin_case(self, event: events.Announced) -> None:
        activity = self._activities.get(event.pid)
        # The signal that asks for a stack can wake a hung call, and let an innocent case begin.
        if activity and activity.step.kind is StepKind.TEST and not activity.is_overdue:
            activity.case = event.case

    def _finish_attempt(self, event: Finished) -> None:
        status = event.attempt.status
        self._may_quote_failures |= status.is_bad or status is Status.XFAILED
        if not event.is_rerun:
            self._saw_failure |= self._run.is_new_failure(event.test, event.attempt)
            self._close(event.test, event.step)
        self._activities[event.pid] = _Activity(Step(StepKind.IDLE, is_worker=self.had_workers))

    def _close(self, test: str, kind: StepKind) -> None:
        if kind is StepKind.TEST:
            self.finished.add(test)
        elif kind is StepKind.COLLECT and test and test not in self._job.broken:
            self.broken.append(test)

    def _enforce_deadlines(self) -> None:
        """Ask a late process for its stack, and kill it a moment later."""
        now = time.monotonic()
        for pid, activity in self._activities.items():
            if self._is_waiting(activity.step):
                activity.since = now
            late = now - activity.since - self._timeout
            if activity.step.kind is StepKind.IDLE or late <= 0:
                continue
            if not activity.is_overdue:
                processes.kill(pid, STACK_SIGNAL)
                activity.is_overdue, activity.since = True, now - self._timeout
            elif late > _STACK_TIME:
                processes.kill(pid)

    def _is_waiting(self, step: Step) -> bool:
        """A worker can exit only once its controller finishes, and that waits for the workers."""
        others = [activity.step for activity in self._activities.values()]
        if step.is_worker:
            is_controller_idle = all(one.is_worker or one.kind is StepKind.IDLE for one in others)
            return step.kind is StepKind.EXIT and is_controller_idle
        return step.kind is StepKind.FINISH and any(other.is_worker for other in others)

    def _give_up(self, process: Process) -> None:
        """Kill the whole suite, since no one process is to blame."""
        self._take_in_events()
        message = f"pytest made no progress for {self._timeout + _START_UP:g} s"
        fault = Attempt(Status.TIMEOUT, message, output=read_log(self._job.log))
        self._add_fault(WHOLE_SUITE, fault)
        for activity in self._activities.values():
            if not activity.is_overdue:
                activity.step = replace(activity.step, kind=StepKind.RETIRED)
        process.kill()

    def _progress(self) -> Progress:
        ledger = self._run.ledger
        return Progress(
            is_resumed=self._job.todo is not None,
            has_collected=self.has_collected,
            has_tests=bool(ledger.collected),
            has_finished_tests=bool(self.finished),
            has_broken_files=bool(self.broken),
            had_workers=self.had_workers,
            had_fault=self.had_fault,
            saw_failure=self._saw_failure,
            stopped_early=self.was_stopped and bool(ledger.unfinished),
        )

    def _lay_blame(self, activity: _Activity, exit: Exited) -> None:
        """Turn the end of a process into a result, unless it ended as it said it would."""
        step = activity.step
        ending = classify_exit(step, exit.code, self._progress(), is_overdue=activity.is_overdue)
        if ending is Ending.EXPECTED or self.refusal:
            return
        fault = _describe_fault(ending, activity, exit, self._timeout)
        test = step.test or WHOLE_SUITE
        is_usage_error = exit.code == USAGE_ERROR and "ERROR: " in fault.output
        if is_usage_error and ending is Ending.REFUSAL and self._job.plan.choice.arguments:
            test = ARGUMENTS
        self._close(step.test, step.kind)
        self._add_fault(test, fault, is_shared=step.is_shared)

    def _check_final_output(self, exit: Exited) -> None:
        """Fail for a line printed at the end, unless it is pytest's account of a failed test."""
        start = self._end_offsets.get(exit.pid)
        if start is None or self._has_suite_fault:
            return
        quotes = self._quotes[exit.pid] if self._may_quote_failures or self.had_fault else []
        starts = [start, *(end for _, end in quotes)]
        ends = [*(start for start, _ in quotes), None]
        with open(exit.log, "rb") as log:
            parts = (LineReader(log.fileno(), *span) for span in zip(starts, ends, strict=True))
            line = self._run.find_failure(
                piece for part in parts for piece in part.pieces(finished=True)
            )
        if line:
            self._add_fault(WHOLE_SUITE, Attempt(Status.FAILED, f"printed at the end: {line}"))

    def _add_fault(self, test: str, fault: Attempt, *, is_shared: bool = False) -> None:
        self.had_fault = True
        self._has_suite_fault |= test == WHOLE_SUITE
        self._run.add_attempt(test, fault, is_shared=is_shared)


def _describe_fault(ending: Ending, activity: _Activity, exit: Exited, timeout: float) -> Attempt:
    log, stack = split_stack(read_log(exit.log, activity.step.offset))
    seconds = time.monotonic() - activity.since
    how = processes.describe_exit(exit.code)
    where = _WHERE.get(activity.step.kind, "")
    if ending is Ending.REFUSAL:
        log = read_log(exit.log)
        status, message = Status.ERROR, f"pytest {how}: {_complaint(log)}"
    elif ending is Ending.TIMEOUT:
        # The time that it takes to get a stack, and to kill, is not the test's.
        seconds = timeout if activity.is_overdue else round(seconds)
        status, message = Status.TIMEOUT, f"no end{where} after {seconds:g} s"
    else:
        status = Status.CRASHED if ending is Ending.CRASH else Status.ERROR
        last_words = last_lines(exit.stderr or log, 3)
        message = f"{how}{where}: {last_words}" if last_words else f"{how}{where}"
    output = "\n".join(filter(None, [exit.stdout, exit.stderr, log]))
    return Attempt(status, with_case(message, activity.case), stack, output, seconds)


def _complaint(log: str) -> str:
    """The lines in which pytest or a plugin says what is wrong."""
    lines = re.findall(r"^(?:E  |ERROR|FAIL|INTERNALERROR|\S+: error:).*", log, re.MULTILINE)
    return last_lines("\n".join(lines) or log, 3)
