"""Runs a pytest suite in as many processes, one after another, as its faults make it need."""

from __future__ import annotations

import time
from dataclasses import replace

from kernelgrid.base.logs import read_log
from kernelgrid.model.results import Attempt
from kernelgrid.model.test_ids import ARGUMENTS, WHOLE_SUITE
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import Remarked, Restarted, Stopped
from kernelgrid.runner.supervisor.suite_run import SuiteRun
from kernelgrid.runner.supervisor.watchdog import Watchdog

# Workers take seconds to start, so they do not pay between faults that come faster than this.
_WORTH_WORKERS = 10


class PytestRun(SuiteRun):
    def run_all(self) -> None:
        self._broken: list[str] = []
        self._may_have_workers = True
        self._had_unasked_workers = False
        self._run_until_finished(None)
        if self._had_unasked_workers and self.failures():
            self._start_again_in_one_process()
        self._insist_on_tests()

    def _start_again_in_one_process(self) -> None:
        """So that workers which nobody asked for are never the cause of a failure."""
        self.journal.add(Remarked("something failed in workers, so it ran again in one process"))
        self.journal.add(Restarted())
        self.new_events()
        self._broken, self._may_have_workers, self.output = [], False, ""
        self._run_until_finished(None)

    def retry(self, failures: list[str]) -> None:
        if tests := [test for test in failures if test in self.ledger.collected]:
            self.ran_in_one_process = False
            self._run_until_finished(tests)

    def _run_until_finished(self, todo: list[str] | None) -> None:
        """`todo` is None for whatever pytest collects."""
        allow_workers = self._wants_workers(self.round == 0)
        has_finished_tests = self.round > 0
        while True:
            start = time.monotonic()
            watchdog = self._run_process(todo, allow_workers)
            if todo is None and watchdog.has_collected:
                todo = list(self.ledger.collected)
            if todo is not None:
                renamed = (watchdog.renamed.get(test, test) for test in todo)
                todo = [test for test in renamed if test not in watchdog.finished]
            self._broken += watchdog.broken
            self.ran_in_one_process &= not watchdog.had_fault
            if watchdog.refusal:
                self.journal.add(Remarked(f"it runs in one process, since {watchdog.refusal}"))
                self._may_have_workers = allow_workers = False
                todo = todo if has_finished_tests else None
                continue
            self._had_unasked_workers |= self.ledger.options.has_unasked_workers
            if todo == [] or self._must_stop(watchdog):
                return
            if watchdog.finished:
                has_finished_tests = True
                was_long = time.monotonic() - start > _WORTH_WORKERS
                allow_workers = self._wants_workers(self.round == 0 and was_long)
            elif watchdog.broken:
                pass  # the next process leaves those files out
            elif watchdog.had_workers and allow_workers:
                # A worker has died as it started, or xdist refuses ids that vary between them.
                allow_workers = False
                todo = todo if has_finished_tests else None
            else:
                return  # another process would fare no better
            self.ran_in_one_process = False

    def _wants_workers(self, they_pay: bool) -> bool:
        """Under --dist=each, one process would not be the same test."""
        return self._may_have_workers and (they_pay or self.ledger.options.runs_on_each_worker)

    def _run_process(self, todo: list[str] | None, allow_workers: bool) -> Watchdog:
        job = replace(
            self.new_job(),
            todo=todo,
            cases={} if todo is None else self.ledger.collected,
            broken=self._broken,
            failures=0 if self.round else len(self.failures()),
            allow_workers=allow_workers,
        )
        with self.spawner.start(job, self.slots) as process:
            watchdog = Watchdog(self, job)
            watchdog.follow(process)
            if not process.kill():
                self.report_unkillable()
        self.new_events()
        self.keep_output(read_log(job.log))
        return watchdog

    def _must_stop(self, watchdog: Watchdog) -> bool:
        if self.round:
            return watchdog.was_stopped
        maxfail = self.ledger.options.maxfail
        if not self.ledger.stopped and 0 < maxfail <= len(self.failures()):
            self.journal.add(Stopped(f"stopping after {maxfail} failures"))
            self.new_events()
        return bool(self.ledger.stopped)

    def _insist_on_tests(self) -> None:
        """A suite that finds no test must not drop out of the matrix unseen."""
        ledger = self.ledger
        if ledger.collected or ledger.tries.keys() & {WHOLE_SUITE, ARGUMENTS}:
            return
        if ledger.stopped and not ledger.scope:
            reason = f"not all tests were collected: {ledger.stopped}"
        elif not ledger.tries and self._is_empty():
            reason = "pytest collected no tests"
        else:
            return
        self.add_attempt(WHOLE_SUITE, Attempt(Status.MISSING, reason, output=self.output))

    def _is_empty(self) -> bool:
        """Whether the suite has no test at all, as opposed to none that this run has picked."""
        choice, scope = self.plan.choice, self.ledger.scope
        if not (
            choice.arguments or choice.only or choice.addopts or self.plan.share.shard.count > 1
        ):
            return True
        return bool(scope and scope.searched_everywhere and not (scope.left_out or scope.unread))
