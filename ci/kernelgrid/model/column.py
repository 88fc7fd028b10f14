"""One environment in the matrix: the runs that count, and the results that stand."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kernelgrid.base.wording import join_distinct
from kernelgrid.model.results import Result, Suites, each_result
from kernelgrid.model.runs import Run, full_set, latest_of_each_shard
from kernelgrid.model.test_ids import SHARDS_SUITE, WHOLE_SUITE, row_name
from kernelgrid.model.words import Evidence, State

JOINT = re.compile(r"::|[/.]")
_BEST_FIRST = (
    Evidence.DEVICE,
    Evidence.UNVERIFIED,
    Evidence.SIMULATOR,
    Evidence.COMPILE_ONLY,
    Evidence.HOST,
)


@dataclass(frozen=True)
class Column:
    """`kernelgrid.matrix.merge` computes it from records."""

    runs: tuple[Run, ...]  # newest first
    suites: Suites = field(default_factory=dict)
    left_out: tuple[Run, ...] = ()  # earlier runs in another set-up

    @functools.cached_property
    def last_run(self) -> Run:
        return self.runs[0]

    @functools.cached_property
    def name(self) -> str:
        return self.last_run.env

    @functools.cached_property
    def current_runs(self) -> list[Run]:
        """The last run; or, if that was a shard, the last of each shard."""
        ours = [run for run in self.runs if run.id] or self.runs
        return latest_of_each_shard(ours, self.last_run.shard.count)

    @functools.cached_property
    def state(self) -> State:
        states = (run.state for run in self.current_runs)
        return next((state for state in states if state is not State.RAN), State.RAN)

    @property
    def reason(self) -> str:
        reasons = [run.reason for run in self.current_runs]
        if self.left_out:
            reasons.append("an earlier run in another set-up is left out")
        return join_distinct("; ", reasons)

    @property
    def chip(self) -> str:
        return join_distinct(" / ", sorted(run.chip for run in self.current_runs))

    @property
    def driver(self) -> str:
        return join_distinct(" / ", sorted(run.driver for run in self.current_runs))

    @property
    def versions(self) -> Mapping[str, str]:
        """What was installed when it last got that far."""
        return next((run.versions for run in self.runs if run.versions), {})

    @property
    def group(self) -> str:
        """Its vendor; without hardware, the first word of its name."""
        return self.last_run.vendor or re.split(r"(?<=.)[-_.\d]", self.name)[0].lower()

    @property
    def claims_device(self) -> bool:
        return self.last_run.needs_proof or self.last_run.evidence is Evidence.DEVICE

    @functools.cached_property
    def evidence(self) -> Evidence:
        """What its runs claim; but where they claim a device, the best that its results show."""
        if not (self.last_run.id or self.claims_device):
            return self.last_run.evidence
        results = [result for tests in self.suites.values() for result in tests.values()]
        results = [one for one in results if not one.is_not_selected] or results
        if self.last_run.id and any(one.status.is_good and not one.run.id for one in results):
            return Evidence.UNVERIFIED  # another tool's pass has joined ours
        if not self.claims_device:
            return self.last_run.evidence
        shown = {result.evidence for result in results if result.status.has_run}
        if not shown:
            return self.last_run.evidence
        return next(evidence for evidence in _BEST_FIRST if evidence in shown)

    def evidence_of(self, result: Result) -> Evidence:
        """A test that did not run has no evidence of its own."""
        return result.evidence if result.status.has_run else self.evidence

    @functools.cached_property
    def is_complete(self) -> bool:
        """Whether every test of its environment has been run, on the last run's source."""
        same_source = (run for run in self.runs if run.source == self.last_run.source)
        return (
            self.state is State.RAN
            and SHARDS_SUITE not in self.suites
            and bool(full_set(same_source))
        )

    def leaves_out(self, suite: str) -> bool:
        """Whether `on` or `paths` kept the last run from that suite."""
        return self.state is State.NOT_SELECTED or suite in self.last_run.not_selected

    def is_earlier(self, result: Result) -> bool:
        """Whether a result has outlasted a later run, which left its test out."""
        return bool(result.run.id) and result.run.id not in self._current_ids

    @functools.cached_property
    def _current_ids(self) -> set[str]:
        return {run.id for run in self.current_runs}

    def was_prevented(self, suite: str, result: Result) -> bool:
        """Whether a result still stands only because a later run could not get to its test."""
        if not self.is_earlier(result):
            return False
        fault = self.result(suite, WHOLE_SUITE)
        if fault and fault.status.is_bad and fault.run.started > result.run.started:
            return True
        return self.state is not State.RAN

    def obstacle(self, suite: str, test: str) -> tuple[str, Result] | None:
        """The class, file, folder or suite round a test that failed or skipped itself, if any."""
        ends = [joint.start() for joint in JOINT.finditer(row_name(test))]
        for place in (*(test[:end] for end in reversed(ends)), WHOLE_SUITE):
            result = self.result(suite, place)
            if result and (result.status.is_bad or not result.status.has_run):
                return place, result
        return None

    def result(self, suite: str, test: str) -> Result | None:
        return self.suites[suite].get(test) if suite in self.suites else None

    def results(self) -> Iterator[tuple[str, str, Result]]:
        return each_result(self.suites)

    def notable_results(self) -> Iterator[tuple[str, str, Result]]:
        return each_result(self.notable)

    @functools.cached_property
    def notable(self) -> Suites:
        """All but the plain passes, which most questions need not look at."""
        return {
            suite: {test: result for test, result in results.items() if not result.is_plain_pass}
            for suite, results in self.suites.items()
        }

    def row_size(self, suite: str, row: str) -> int:
        """How many cases of a test function it has."""
        return self._row_sizes[suite][row]

    @functools.cached_property
    def _row_sizes(self) -> dict[str, Counter[str]]:
        return {suite: Counter(map(row_name, tests)) for suite, tests in self.suites.items()}


def absent_column(name: str, evidence: Evidence = Evidence.UNVERIFIED, vendor: str = "") -> Column:
    """The column of an environment that has never reported."""
    return Column((Run(name, state=State.ABSENT, evidence=evidence, vendor=vendor),))
