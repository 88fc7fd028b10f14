"""Checks the environment, then runs its suites side by side as slots come free.

The plan arrives as one line on stdin. When stdin closes, whoever started the run has been
interrupted or killed, and everything ends.
"""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from kernelgrid.base import garbage, processes
from kernelgrid.base.errors import Error, Exit
from kernelgrid.base.logs import read_log
from kernelgrid.base.text import last_lines
from kernelgrid.model.results import Attempt
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import CannotRun, State, Status
from kernelgrid.protocol import events
from kernelgrid.protocol.journal import Journal
from kernelgrid.protocol.plan import Job, Plan, SuitePlan
from kernelgrid.runner.spawn.client import Cancelled, Slot, Spawner
from kernelgrid.runner.supervisor.command_run import CommandRun
from kernelgrid.runner.supervisor.matcher import Matcher
from kernelgrid.runner.supervisor.pytest_run import PytestRun
from kernelgrid.runner.supervisor.slots import Pool, release

_TICK = 0.1
_IMPORT_PATIENCE = 30  # at least; the first import of an SDK also writes its bytecode


class Supervisor:
    def __init__(self, plan: Plan, spawner: Spawner, cancel: threading.Event) -> None:
        self._plan = plan
        self._spawner = spawner
        self._cancel = cancel
        self._pool = Pool(plan)
        self._journal = Journal(plan.journal)
        self._matcher = Matcher()
        self._is_waiting = False

    def run(self) -> None:
        """Do all the work on other threads, since the matcher needs this one."""
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(self._check_and_run)
            work.add_done_callback(lambda _: self._matcher.close())
            self._matcher.serve()
        work.result()

    def _check_and_run(self) -> None:
        while not (slots := self._pool.take(devices=1, most=1)):
            self._wait_for_other_runs()
        try:
            self._check_environment(slots)
        except CannotRun as why:
            self._journal.add(events.Prevented(why.state, why.reason))
            return
        finally:
            release(slots)
        with ThreadPoolExecutor(self._pool.size) as threads:
            try:
                self._run_suites(threads)
            except BaseException:
                self._cancel.set()
                raise

    def _check_environment(self, slots: list[Slot]) -> None:
        job = Job(self._plan, self._spawner.new_log())
        patience = max(_IMPORT_PATIENCE, *(suite.timeout for suite in self._plan.suites))
        deadline = time.monotonic() + patience
        with self._spawner.start(job, slots) as process:
            has_ended = False
            while not has_ended and time.monotonic() < deadline:
                has_ended = process.has_ended()
            if not has_ended:
                self._spawner.close()  # the hang may be in `preload`

        checking = events.Checking(State.INSTALL_FAILED, f"import {', '.join(self._plan.preload)}")
        ending = "crashed" if has_ended else f"took more than {patience:g} s"
        for event in self._journal.new_events():
            match event:
                case events.Checking():
                    checking = event
                case events.Checked(error=""):
                    self._plan = replace(self._plan, is_confirmed=event.is_confirmed)
                    return
                case events.Checked():
                    raise CannotRun(checking.state, f"{checking.step}: {event.error}")
                case events.Exited() if has_ended:
                    ending = processes.describe_exit(event.code)
        last_words = last_lines(read_log(job.log) or process.server_output(), 5)
        raise CannotRun(checking.state, f"{checking.step}: {ending}\n{last_words}".rstrip())

    def _run_suites(self, threads: ThreadPoolExecutor) -> None:
        queue = []
        for suite in self._plan.suites:
            if self._pool.can_serve(suite):
                queue.append(suite)
            else:
                self._refuse(suite)
        running: dict[Future[None], int] = {}  # with how much of the pool each takes up
        while queue or running:
            for suite in list(queue):
                free = self._pool.size - sum(running.values())
                most = self._pool.most_slots(suite, free, len(queue))
                if slots := self._pool.take(suite.devices, most):
                    queue.remove(suite)
                    workers = self._pool.most_workers(suite, slots, free)
                    work = threads.submit(self._run_suite, suite, slots, workers)
                    running[work] = self._pool.cost(slots, workers)
                    self._is_waiting = False
            if not running:
                self._wait_for_other_runs()
            for finished in wait(running, _TICK, FIRST_COMPLETED).done:
                del running[finished]
                finished.result()

    def _run_suite(self, suite: SuitePlan, slots: list[Slot], workers: int) -> None:
        kind = CommandRun if suite.command else PytestRun
        try:
            kind(self._plan, suite, slots, workers, self._spawner, self._matcher).run()
        finally:
            release(slots)

    def _refuse(self, suite: SuitePlan) -> None:
        journal = Journal(suite.journal)
        message = f"needs {suite.devices} devices, and there are {len(self._plan.devices)}"
        journal.add(events.Finished(WHOLE_SUITE, Attempt(Status.MISSING, message)))
        journal.add(events.Done())

    def _wait_for_other_runs(self) -> None:
        if not self._is_waiting:
            self._journal.add(events.Waiting("a device" if self._plan.vendor else "a core"))
            self._is_waiting = True
        self._spawner.pause(_TICK)


def main() -> int:
    garbage.collect_rarely()
    garbage.leave_at_exit()
    plan = Plan.loads(sys.stdin.readline())
    cancel = threading.Event()

    def cancel_when_stdin_closes() -> None:
        os.read(0, 1)
        cancel.set()

    threading.Thread(target=cancel_when_stdin_closes, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: cancel.set())
    processes.adopt_orphans()  # in case a test kills its keeper
    with tempfile.TemporaryDirectory(prefix="kernelgrid-", ignore_cleanup_errors=True) as scratch:
        spawner = Spawner(plan, Path(scratch), cancel)
        try:
            Supervisor(plan, spawner, cancel).run()
        except Cancelled:
            return Exit.FAILED
        except Error as error:
            print(error, file=sys.stderr)
            return error.code
        finally:
            spawner.close()
            for _ in range(200):  # bounded, since a process that is stuck in a driver never ends
                if not processes.kill_children():
                    break
                time.sleep(0.01)
    return Exit.OK


if __name__ == "__main__":
    sys.exit(main())
