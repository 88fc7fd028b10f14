"""Runs a pytest suite in as many processes, one after another, as its faults make it need."""

from __future__ import annotations

import time
from dataclasses import replace

from kernelgrid.model.results import WHOLE_SUITE, Result
from kernelgrid.runner.spawn.client import read_log
from kernelgrid.runner.supervisor.suite_run import Suite
from kernelgrid.runner.supervisor.watchdog import Watch

# Workers take seconds to start, so they do not pay between faults that come faster than this.
_WORTH_WORKERS = 10


class PytestSuite(Suite):
    def attempt(self, again: list[str] | None) -> None:
        if again is None:
            self._broken: list[str] = []
            self._has_collected = False
            self._run_until_finished(None)
            self._insist_on_tests()
        elif tests := [test for test in again if test in self.ledger.collected]:
            self.is_whole = False
            self._run_until_finished(tests)

    def _run_until_finished(self, todo: list[str] | None) -> None:
        is_retry = todo is not None
        allow_workers = not is_retry
        while True:
            start = time.monotonic()
            watch = self._run_process(todo, allow_workers, is_retry)
            if todo is None and watch.has_collected:
                self._has_collected = True
                todo = list(self.ledger.collected)
            if todo is not None:
                todo = [test for test in todo if test not in watch.finished]
            self._broken += watch.broken
            self.is_whole &= not watch.had_fault
            if todo == [] or self._must_stop(watch, is_retry):
                return
            if watch.finished:
                allow_workers = not is_retry and time.monotonic() - start > _WORTH_WORKERS
            elif not watch.broken:
                if watch.had_fault or not (watch.had_workers and allow_workers):
                    return  # another process would fare no better
                allow_workers, todo = False, None  # xdist refuses tests that vary between processes
            self.is_whole = False

    def _run_process(self, todo: list[str] | None, allow_workers: bool, is_retry: bool) -> Watch:
        job = replace(
            self.new_job(),
            todo=todo,
            broken=self._broken,
            failures=0 if is_retry else len(self.failures()),
            allow_workers=allow_workers,
        )
        with self.spawner.start(job, self.slots) as process:
            watch = Watch(self.ledger, job, self.suite.timeout)
            watch.follow(process)
            if not process.kill():
                self.report_unkillable()
        self.ledger.update()
        self.keep_output(read_log(job.log))
        return watch

    def _must_stop(self, watch: Watch, is_retry: bool) -> bool:
        ledger = self.ledger
        if is_retry:
            return watch.was_stopped
        if not ledger.stopped and 0 < ledger.maxfail <= len(self.failures()):
            self.journal.add("stopped", reason=f"stopping after {ledger.maxfail} failures")
            ledger.update()
        return bool(ledger.stopped)

    def _insist_on_tests(self) -> None:
        """A suite that finds no test must not drop out of the matrix unseen."""
        ledger = self.ledger
        is_narrowed = self.plan.pytest_args or self.plan.only or self.plan.shard.count > 1
        is_empty = not is_narrowed or (ledger.saw_every_file and not ledger.deselected)
        if ledger.stopped and not self._has_collected and WHOLE_SUITE not in ledger.results:
            reason = f"not all tests were collected: {ledger.stopped}"
        elif is_empty and not (ledger.results or ledger.collected):
            reason = "pytest collected no tests"
        else:
            return
        self.journal.add_result(WHOLE_SUITE, Result("missing", reason, output=self.output))
