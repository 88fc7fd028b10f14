"""What pytest suites and command suites share: a journal, repeats, retries, and an end."""

from __future__ import annotations

import abc
import itertools
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from kernelgrid.base.text import shorten
from kernelgrid.model.results import Attempt
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import Status
from kernelgrid.protocol import events
from kernelgrid.protocol.journal import Journal
from kernelgrid.protocol.ledger import SuiteLedger
from kernelgrid.protocol.plan import Job, Plan, SuitePlan
from kernelgrid.runner.failing_lines import located
from kernelgrid.runner.spawn.client import Slot, Spawner
from kernelgrid.runner.supervisor.matcher import Matcher, TooSlow
from kernelgrid.runner.supervisor.slots import variables_of_workers


class SuiteRun(abc.ABC):
    """One suite, on the slots that it has been given."""

    def __init__(
        self,
        plan: Plan,
        suite: SuitePlan,
        slots: list[Slot],
        workers: int,
        spawner: Spawner,
        matcher: Matcher,
    ) -> None:
        self.plan = plan
        self.suite = suite
        self.slots = slots
        self.workers = workers  # at most
        self.spawner = spawner
        self.matcher = matcher
        self.journal = Journal(suite.journal)
        self.ledger = SuiteLedger(suite.name, plan.known_failures)
        self.round = 0
        self.later_rounds = itertools.count(1)
        self.output = ""
        self.ran_in_one_process = True

    @abc.abstractmethod
    def run_all(self) -> None:
        """Run the suite for the first time."""

    @abc.abstractmethod
    def repeat(self) -> None:
        """Run the same tests as at first, in the same way."""

    @abc.abstractmethod
    def retry(self, failures: list[str]) -> None:
        """Run at least these tests again."""

    def run(self) -> None:
        self.journal.add(events.Started())
        if sys.flags.optimize:
            self.journal.add(events.Remarked("PYTHONOPTIMIZE is set, so most asserts are skipped"))
        start = time.monotonic()
        try:
            self.run_all()
            self._retry_failures()
            self._repeat_as_asked()
        except TooSlow as error:
            self.stop(str(error))
        seconds = time.monotonic() - start
        self.journal.add(events.Done(seconds, self.output, self.ran_in_one_process))

    def _retry_failures(self) -> None:
        for _ in range(self.suite.retries):
            if not self.failures():
                break
            self.round = next(self.later_rounds)
            self.retry(self.failures())

    def _repeat_as_asked(self) -> None:
        count = self.plan.choice.repeat
        for finished in range(1, count):
            self.new_events()
            if reason := self.ledger.stopped:
                self.journal.add(
                    events.Remarked(f"repeat {finished} of {count} was the last: {reason}")
                )
                return
            if self.suite.command is None and not self.ledger.collected:
                return
            self.journal.add(events.Repeated())
            self.new_events()
            self.round, self.ran_in_one_process = 0, False
            self.repeat()
            self._retry_failures()

    def new_events(self) -> list[events.Event]:
        """Bring the ledger up to date, and return what it has taken in."""
        news = self.journal.new_events()
        for event in news:
            self.ledger.add(event)
        return news

    def failures(self) -> list[str]:
        """The tests that went wrong, known failures aside."""
        self.new_events()
        return list(self.ledger.failures)

    def is_new_failure(self, test: str, attempt: Attempt) -> bool:
        return self.plan.known_failures.is_new_failure(self.suite.name, test, attempt)

    def find_failure(self, texts: Iterable[str]) -> str | None:
        return self.matcher.find_failure(self.suite.fail_on, texts)

    def new_job(self) -> Job:
        variables = variables_of_workers(self.slots, self.workers)
        log = self.spawner.new_log()
        return Job(self.plan, log, self.suite, variables, self.round, held=len(self.slots))

    def add_attempt(self, test: str, attempt: Attempt, *, is_shared: bool = False) -> None:
        attempt = located(attempt, Path.cwd())
        self.journal.add(events.Finished(test, attempt, self.round, is_shared=is_shared))

    def keep_output(self, text: str) -> None:
        self.output = shorten(self.output + text)

    def report_unkillable(self) -> None:
        self.stop("a process survived SIGKILL; it is probably stuck in the driver")

    def stop(self, reason: str) -> None:
        self.add_attempt(WHOLE_SUITE, Attempt(Status.ERROR, reason))
        self.journal.add(events.Stopped(reason))
