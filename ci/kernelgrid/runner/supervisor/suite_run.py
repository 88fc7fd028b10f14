"""What pytest suites and command suites share: a journal, retries, and an end."""

from __future__ import annotations

import abc
import time

from kernelgrid.base.text import clip
from kernelgrid.model.results import WHOLE_SUITE, Result
from kernelgrid.protocol.journal import Journal, Ledger, journal_path
from kernelgrid.protocol.plan import Job, Plan, SuitePlan
from kernelgrid.runner.spawn.client import Slot, Spawner


class Suite(abc.ABC):
    def __init__(self, plan: Plan, suite: SuitePlan, slots: list[Slot], spawner: Spawner) -> None:
        self.plan = plan
        self.suite = suite
        self.slots = slots
        self.spawner = spawner
        self.journal = Journal(journal_path(plan.journals, suite.name))
        self.ledger = Ledger(self.journal)
        self.output = ""
        self.is_whole = True  # False once results come from more than one process

    @abc.abstractmethod
    def attempt(self, again: list[str] | None) -> None:
        """Run everything; or, `again`, the tests that failed."""

    def run(self) -> None:
        self.journal.add("started", slots=len(self.slots), is_pytest=not self.suite.command)
        start = time.monotonic()
        self.attempt(None)
        for _ in range(self.suite.retries):
            if failures := self.failures():
                self.attempt(failures)
        seconds = time.monotonic() - start
        self.journal.add("done", seconds=seconds, output=self.output, is_whole=self.is_whole)

    def failures(self) -> list[str]:
        """The tests that went wrong, known failures aside."""
        self.ledger.update()
        return [
            test
            for test, result in self.ledger.results.items()
            if self.plan.is_failure(self.suite.name, test, result)
        ]

    def new_job(self) -> Job:
        variables = [slot.variables for slot in self.slots]
        return Job(self.plan, str(self.journal.path), self.spawner.new_log(), self.suite, variables)

    def keep_output(self, text: str) -> None:
        self.output = clip(self.output + text)

    def report_unkillable(self) -> None:
        reason = "a process survived SIGKILL; it is probably stuck in the driver"
        self.journal.add_result(WHOLE_SUITE, Result("error", reason))
        self.journal.add("stopped", reason=reason)
