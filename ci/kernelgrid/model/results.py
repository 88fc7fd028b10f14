"""What a test did: each attempt at it, the result that they add up to, and a run's record."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from typing import NamedTuple, TypeVar

from kernelgrid.base.redact import Redactor
from kernelgrid.base.text import MESSAGE_CAP, OUTPUT_CAP, clip, printable
from kernelgrid.model.facts import NO_FACTS, Facts
from kernelgrid.model.locations import Location
from kernelgrid.model.runs import NO_RUN, Run
from kernelgrid.model.words import Evidence, Status

A = TypeVar("A", bound="Attempt")
T = TypeVar("T")

_PASSED, _DEVICE = Status.PASSED, Evidence.DEVICE  # looking a member up is slow before Python 3.12


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try of one test."""

    status: Status
    message: str = ""
    details: str = ""
    output: str = ""
    seconds: float = 0.0
    facts: Facts = NO_FACTS

    @property
    def location(self) -> Location | None:
        return self.facts.location

    def at(self: A, location: Location | None) -> A:
        return replace(self, facts=replace(self.facts, location=location)) if location else self

    def captured(self, redactor: Redactor) -> Attempt:
        """As it may be stored: printable, of bounded size, and without secrets."""
        if not (self.message or self.details or self.output or self.facts.properties):
            return self
        properties = {
            printable(name): clip(text, OUTPUT_CAP, redactor)
            for name, text in self.facts.properties.items()
        }
        return replace(
            self,
            message=clip(self.message, MESSAGE_CAP, redactor),
            details=clip(self.details, OUTPUT_CAP, redactor),
            output=clip(self.output, OUTPUT_CAP, redactor),
            facts=replace(self.facts, properties=properties),
        )


@dataclass(frozen=True, slots=True)
class Result(Attempt):
    """The outcome of all attempts at one test, in one run."""

    run: Run = NO_RUN
    attempts: tuple[Attempt, ...] = ()  # in order; empty if there was just one
    listed_status: Status | None = None  # what it had before an entry of expected.toml applied
    is_outdated: bool = False  # in a column: it does not speak for the column's last run
    is_not_selected: bool = False  # it is outdated because the last run left its suite out
    is_quarantined: bool = False  # an entry with status = "flaky" has accepted it

    @classmethod
    def of(cls, outcome: Attempt, run: Run = NO_RUN, attempts: Sequence[Attempt] = ()) -> Result:
        return cls(
            outcome.status,
            outcome.message,
            outcome.details,
            outcome.output,
            outcome.seconds,
            outcome.facts,
            run,
            tuple(attempts) if len(attempts) > 1 else (),
        )

    def __reduce__(self) -> tuple[object, ...]:
        """Several times quicker than what pickle does with a frozen dataclass."""
        return Result, _FIELDS_OF(self)

    def as_not_selected(self) -> Result:
        return replace(self, is_outdated=True, is_not_selected=True)

    @property
    def is_plain_pass(self) -> bool:
        """Whether it is like most: a current pass at the first try, with no text or property."""
        return self.status is _PASSED and not (
            self.message
            or self.details
            or self.output
            or self.facts.properties
            or self.attempts
            or self.listed_status
            or self.is_outdated
            or self.is_not_selected
            or self.is_quarantined
        )

    @property
    def evidence(self) -> Evidence:
        """The run's. Where the run claims a device, what was seen of this test comes first."""
        if self.run.needs_proof:
            return self.facts.evidence or Evidence.UNVERIFIED
        if self.run.evidence is _DEVICE:
            return self.facts.evidence or Evidence.DEVICE
        return self.run.evidence

    @property
    def outcome(self) -> Attempt:
        """As if it were one attempt, of no particular run."""
        return Attempt(
            self.status, self.message, self.details, self.output, self.seconds, self.facts
        )


_FIELDS_OF = attrgetter(*(one.name for one in fields(Result)))

Suites = Mapping[str, Mapping[str, Result]]  # by suite and test id


class Dated(NamedTuple):
    """When another tool wrote its file, in ISO 8601 and UTC."""

    time: str
    is_stated: bool  # by the XML itself; or else it is the file's time, which a copy may lose


@dataclass(frozen=True)
class Record:
    """What one run found. A file may hold a part of it."""

    run: Run
    suites: Suites = field(default_factory=dict)
    listed: tuple[str, ...] = ()  # the suites that the run wrote files for
    # By suite: how its results and other runs' were ordered, so that a rerun moves no row.
    order: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    dated: Dated | None = field(default=None, compare=False)

    def with_run(self, run: Run) -> Record:
        """The same results, under another description of their run."""
        if run == self.run:
            return self
        suites = {
            suite: {test: replace(result, run=run) for test, result in results.items()}
            for suite, results in self.suites.items()
        }
        return replace(self, run=run, suites=suites)


def each_result(suites: Suites) -> Iterator[tuple[str, str, Result]]:
    for suite, tests in suites.items():
        for test, result in tests.items():
            yield suite, test, result


def map_shared(function: Callable[[Result], T], results: Collection[Result]) -> list[T]:
    """Like `map`, but with one call for all the tests that share a Result."""
    distinct = dict(zip(map(id, results), results, strict=True))
    values = dict(zip(distinct, map(function, distinct.values()), strict=True))
    return list(map(values.__getitem__, map(id, results)))


def worst(attempts: Iterable[A]) -> A:
    """Of reports on one try, such as from several devices, the one that stands."""
    return max(attempts, key=lambda attempt: attempt.status.severity)


def after_retry(first: Attempt, retry: Attempt) -> Attempt:
    """The outcome of a test that gave `first`, and then `retry` when it was tried again."""
    if retry.status.is_bad:
        return retry
    if not first.status.is_bad:
        return first if first.status.is_good else retry
    if not retry.status.is_good:
        return first  # a skip does not mend a failure
    message = f"passed on a retry; before that, {first.status}: {first.message}"
    return replace(retry, status=Status.FLAKY, message=message, details=first.details)
