"""What history keeps of one run: a letter and a few numbers for each test, held by column."""

from __future__ import annotations

import functools
import math
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from kernelgrid.base.files import digest
from kernelgrid.model.facts import BUDGET
from kernelgrid.model.repeats import tally
from kernelgrid.model.results import Record, Result, map_shared
from kernelgrid.model.runs import Run
from kernelgrid.model.timing import timing_of
from kernelgrid.model.words import Evidence, Status

TestKey = tuple[str, str]  # the suite, and the test's id

# Files hold these letters, so none may ever change its meaning.
STATUSES = {
    "C": Status.CRASHED,
    "T": Status.TIMEOUT,
    "E": Status.ERROR,
    "F": Status.FAILED,
    "X": Status.XPASSED,
    "M": Status.MISSING,
    "k": Status.FLAKY,
    "p": Status.PASSED,
    "x": Status.XFAILED,
    "s": Status.SKIPPED,
    "u": Status.UNSUPPORTED,
}
PROVEN = "D"  # a device that the test was seen to use
EVIDENCES = {
    PROVEN: Evidence.DEVICE,
    "d": Evidence.DEVICE,
    "s": Evidence.SIMULATOR,
    "c": Evidence.COMPILE_ONLY,
    "h": Evidence.HOST,
    "u": Evidence.UNVERIFIED,
}
STATUS_LETTERS = {status: letter for letter, status in STATUSES.items()}
GOOD_LETTERS = "".join(letter for letter, status in STATUSES.items() if status.is_good)
_EVIDENCE_LETTERS = {one: letter for letter, one in EVIDENCES.items() if letter != PROVEN}
NOT_IN_RUN = "."  # in place of a letter. In place of a number there is NaN
NUMBERS = ("seconds", "budget", "microseconds", "spread")
_ONE_ATTEMPT = {status: tally(Result(status)) for status in Status}


@dataclass(frozen=True, slots=True)
class Point:
    """One test in one kept run."""

    run: Run
    status: Status
    listed_status: Status | None = None  # what it had before an entry of expected.toml applied
    evidence: Evidence = Evidence.UNVERIFIED
    seconds: float = 0.0
    budget: float | None = None  # the share of its error budget that it used
    microseconds: float | None = None
    spread: float | None = None  # of the timing
    passes: int = 0  # among its attempts
    failures: int = 0
    is_quarantined: bool = False


@dataclass(frozen=True, eq=False)
class Tests:
    """The tests of a run, sorted. Runs that have the same tests can share one of these."""

    keys: tuple[TestKey, ...]

    @functools.cached_property
    def places(self) -> dict[TestKey, int]:
        return {key: place for place, key in enumerate(self.keys)}

    @functools.cached_property
    def digest(self) -> str:
        return digest(self.keys)


@dataclass(frozen=True, eq=False)
class KeptRun:
    """Each string and array has an item for each of `tests`."""

    run: Run
    tests: Tests
    statuses: str
    evidence: str
    numbers: Mapping[str, array[float]]  # those of NUMBERS that any test has, in 32 bits
    listed: Mapping[int, Status]  # by place, for the tests that expected.toml lists
    attempts: Mapping[int, tuple[int, int]]  # passes and failures, where there was more than one
    quarantined: frozenset[int] = frozenset()

    @classmethod
    def of(cls, record: Record) -> KeptRun:
        tests = _sorted(tuple((suite, tuple(results)) for suite, results in record.suites.items()))
        results = [record.suites[suite][test] for suite, test in tests.keys]
        columns = zip(NUMBERS, zip(*map_shared(_numbers_of, results), strict=True), strict=False)
        return cls(
            replace(record.run, census={}),
            tests,
            "".join([STATUS_LETTERS[result.status] for result in results]),
            "".join(map_shared(evidence_letter, results)),
            {name: array("f", one) for name, one in columns if not all(map(math.isnan, one))},
            {place: one.listed_status for place, one in enumerate(results) if one.listed_status},
            {place: tally(one) for place, one in enumerate(results) if one.attempts},
            frozenset(place for place, one in enumerate(results) if one.is_quarantined),
        )

    def counts(self, place: int) -> tuple[int, int]:
        """A test's passes and failures."""
        return (
            self.attempts.get(place)
            or _ONE_ATTEMPT[self.listed.get(place) or STATUSES[self.statuses[place]]]
        )

    def point(self, key: TestKey) -> Point | None:
        place = self.tests.places.get(key)
        if place is None:
            return None
        status, listed = STATUSES[self.statuses[place]], self.listed.get(place)
        seconds, budget, microseconds, spread = (
            _rounded(self.numbers[name][place]) if name in self.numbers else None
            for name in NUMBERS
        )
        passes, failures = self.counts(place)
        return Point(
            self.run,
            status,
            listed,
            EVIDENCES[self.evidence[place]],
            seconds or 0.0,
            budget,
            microseconds,
            spread,
            passes,
            failures,
            place in self.quarantined,
        )


@functools.lru_cache(maxsize=4)  # environments often have the same tests
def _sorted(suites: tuple[tuple[str, tuple[str, ...]], ...]) -> Tests:
    return Tests(tuple(sorted((suite, test) for suite, tests in suites for test in tests)))


def evidence_letter(result: Result) -> str:
    is_proven = result.evidence is Evidence.DEVICE and result.facts.proof
    return PROVEN if is_proven else _EVIDENCE_LETTERS[result.evidence]


def _numbers_of(result: Result) -> Iterable[float]:
    """In the order of NUMBERS."""
    seconds = round(result.seconds, 4)  # as in the XML, from which the same run may be kept
    if not result.facts.properties:
        return seconds, math.nan, math.nan, math.nan
    budget, timing = result.facts.figure(BUDGET), timing_of(result.facts)
    return (
        seconds,
        budget.value if budget else math.nan,
        timing.microseconds if timing else math.nan,
        timing.spread if timing and timing.spread is not None else math.nan,
    )


def _rounded(number: float) -> float | None:
    """To the digits that 32 bits can hold, so that 0.43 comes back as 0.43."""
    return float(f"{number:.6g}") if math.isfinite(number) else None
