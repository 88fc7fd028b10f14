"""Runs a pytest suite in as many processes, one after another, as its faults make it need."""

from __future__ import annotations

import re
import time
from collections import Counter
from dataclasses import replace

from kernelgrid.base.logs import read_log
from kernelgrid.base.wording import plural
from kernelgrid.model.results import Attempt
from kernelgrid.model.test_ids import ARGUMENTS, WHOLE_SUITE
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import (
    Doubt,
    Event,
    Remarked,
    Restarted,
    Resumed,
    Stopped,
    TriedAlone,
)
from kernelgrid.protocol.ledger import outcome
from kernelgrid.runner.supervisor import neighbours
from kernelgrid.runner.supervisor.suite_run import SuiteRun
from kernelgrid.runner.supervisor.watchdog import Watchdog

# Workers take seconds to start, so they do not pay between faults that come faster than this.
_WORTH_WORKERS = 10
_BY_MAXFAIL = re.compile(r"stopping after \d+ failures")  # pytest's words, xdist's and ours
_WHY_ALONE = {
    Doubt.MEMORY: "for want of memory on a shared device. If that is common, lower per-device",
    Doubt.NEIGHBOUR: "after failing beside a crash or a hang on a shared device",
    Doubt.DEATH: "after a crash or a hang on a shared device",
    Doubt.TIMING: "for a time taken on a shared device. The mark kernelgrid_alone spares that",
}


class PytestRun(SuiteRun):
    def run_all(self) -> None:
        self._broken: list[str] = []
        self._may_have_workers = True
        self._had_unasked_workers = False
        self._suspects: dict[str, neighbours.Suspect] = {}
        self._news: list[Event] = []  # of the present process, if its workers may share a device
        self._run_chosen_tests()
        if self._had_unasked_workers and self.failures():
            # So that workers which nobody asked for are never the cause of a failure.
            self._start_again_in_one_process("something failed in workers")
        self._insist_on_tests()

    def repeat(self) -> None:
        self._broken = []
        self._run_chosen_tests()

    def _run_chosen_tests(self) -> None:
        self._run_until_finished(self._chosen())
        while self._suspects:
            self._settle_suspects()

    def _chosen(self) -> list[str] | None:
        """In a repeat, the tests that were collected at first."""
        return list(self.ledger.collected) if self.ledger.repeats else None

    def new_events(self) -> list[Event]:
        news = super().new_events()
        if self.workers > len(self.slots):
            self._news += news
        return news

    def _settle_suspects(self) -> None:
        """Blame nothing on a test that may be the fault of sharing its device."""
        suspects, self._suspects = self._suspects, {}
        others = suspects.keys() - self.ledger.collected.keys()  # files, or the suite as a whole
        if any(suspects[name].doubt is not Doubt.DEATH for name in others):
            self._start_again_in_one_process("it failed outside its tests on a shared device")
        elif tests := {test: one for test, one in suspects.items() if test not in others}:
            self._try_alone(tests)
            self._resume_if_stopped_in_vain()

    def _try_alone(self, suspects: dict[str, neighbours.Suspect]) -> None:
        for doubt, count in Counter(one.doubt for one in suspects.values()).items():
            self.journal.add(
                Remarked(f"{plural(count, 'test')} ran again alone, {_WHY_ALONE[doubt]}")
            )
        self.round = next(self.later_rounds)
        self.retry(list(suspects))
        tries = self.ledger.tries
        for test, suspect in suspects.items():
            if tries[test][-1].round != self.round:
                continue  # its case has changed, or the process never came to it
            # A crash that does not come back explains nothing, so a later pass is then flaky.
            has_culprit = any(
                outcome(tries[other]).status in neighbours.DEATHS for other in suspect.deaths
            )
            is_excused = has_culprit or suspect.doubt in (Doubt.MEMORY, Doubt.TIMING)
            self.journal.add(TriedAlone(test, suspect.doubt, is_excused))
        self.round = 0

    def _resume_if_stopped_in_vain(self) -> None:
        ledger = self.ledger
        if _BY_MAXFAIL.search(ledger.stopped) and len(self.failures()) < ledger.options.maxfail:
            self.journal.add(Resumed())
            self.new_events()
            if ledger.unfinished:
                self._run_until_finished(ledger.unfinished)

    def _start_again_in_one_process(self, reason: str) -> None:
        self.journal.add(Remarked(f"{reason}, so it ran again in one process"))
        self.journal.add(Restarted())
        self.new_events()
        self._broken, self._may_have_workers, self.output = [], False, ""
        self._run_until_finished(self._chosen())

    def retry(self, failures: list[str]) -> None:
        if tests := [test for test in failures if test in self.ledger.collected]:
            self.ran_in_one_process = False
            self._run_until_finished(tests)

    def _run_until_finished(self, todo: list[str] | None) -> None:
        """`todo` is None for whatever pytest collects."""
        allow_workers = self._wants_workers(self.round == 0)
        has_finished_tests = bool(self.round or self.ledger.repeats)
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
            if watchdog.alone and watchdog.alone.issuperset(todo or ()):
                has_finished_tests, allow_workers = True, False
            elif watchdog.finished:
                has_finished_tests = True
                was_long = time.monotonic() - start > _WORTH_WORKERS
                they_pay = was_long or self._has_long_to_wait(watchdog, todo or [])
                allow_workers = self._wants_workers(self.round == 0 and they_pay)
            elif watchdog.broken:
                pass  # the next process leaves those files out
            elif watchdog.had_workers and allow_workers:
                # A worker has died as it started, or xdist refuses ids that vary between them.
                allow_workers = False
                todo = todo if has_finished_tests else None
            else:
                return  # another process would fare no better
            self.ran_in_one_process = False

    def _has_long_to_wait(self, watchdog: Watchdog, todo: list[str]) -> bool:
        """Whoever shares a device has tests that wait, so one early crash must not end that."""
        if self.workers == len(self.slots):
            return False
        tries = self.ledger.tries
        seconds = sum(tries[test][-1].attempt.seconds for test in watchdog.finished)
        return seconds / len(watchdog.finished) * len(todo) > _WORTH_WORKERS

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
            is_repeat=bool(self.ledger.repeats),
        )
        self._news = []
        with self.spawner.start(job, self.slots) as process:
            watchdog = Watchdog(self, job)
            watchdog.follow(process)
            if not process.kill():
                self.report_unkillable()
        self.new_events()
        self.keep_output(read_log(job.log))
        if job.shares_devices:
            found = neighbours.suspects(self._news, job, self.ledger.options.workers)
            self._suspects |= {test: one for test, one in found.items() if self._may_change(test)}
        return watchdog

    def _may_change(self, test: str) -> bool:
        """Whether another try could change a result. A failure that is expected needs none."""
        tries = self.ledger.tries[test]
        status = outcome(tries).status
        if not status.is_bad:
            return status is not Status.XFAILED
        return test in self.ledger.failures and not any(one.is_shared for one in tries)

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
