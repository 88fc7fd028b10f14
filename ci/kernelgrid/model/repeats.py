"""What the repeats of one test add up to, under `run --repeat`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kernelgrid.base.wording import join_distinct
from kernelgrid.model.facts import BUDGET
from kernelgrid.model.results import Attempt, Result, worst
from kernelgrid.model.timing import with_middle_time
from kernelgrid.model.words import Evidence, Status


class Tally(NamedTuple):
    passes: int = 0
    failures: int = 0

    @classmethod
    def of_all(cls, tallies: Iterable[Tally]) -> Tally:
        return cls(*map(sum, zip(*tallies, strict=True)))

    def __str__(self) -> str:
        return f"passed {self.passes} and failed {self.failures} of {sum(self)} attempts"


def tally(result: Result) -> Tally:
    """Count the attempts that led to a result, whatever expected.toml has made of it.

    Only a flaky one has both kinds. Beside a pass, a failure is one that was excused, as for want
    of memory on a shared device. Beside a failure, a pass was made on another device.
    """
    status = result.listed_status or result.status
    passes = sum(attempt.status.is_good for attempt in result.attempts)
    failures = sum(attempt.status.is_failure for attempt in result.attempts)
    return Tally(
        max(1, passes) if status.is_good else 0,
        max(1, failures) if status.is_failure or status is Status.FLAKY else 0,
    )


def add_up(repeats: Sequence[Result]) -> Result:
    """Make one result, with every attempt, of what a test gave in each repeat."""
    if len(repeats) == 1:
        return repeats[0]
    attempts = [attempt for one in repeats for attempt in one.attempts or [one.outcome]]
    return Result.of(_standing(repeats), repeats[0].run, attempts)


def _standing(repeats: Sequence[Result]) -> Attempt:
    passes = [one for one in repeats if one.status.is_good]
    faults = [one for one in repeats if one.status.is_bad]
    if unforgiven := [one for one in faults if not (passes and one.status.is_failure)]:
        return worst(unforgiven)
    if failures := faults or [one for one in passes if one.status is Status.FLAKY]:
        return _flaky(_weakest(passes), worst(failures), repeats)
    # A pass does not outweigh a failure that pytest was told to expect.
    expected = [one for one in repeats if one.status is Status.XFAILED]
    return _weakest(passes) if passes and not expected else worst(expected or repeats)


def _weakest(passes: Sequence[Result]) -> Result:
    """The pass that proves the least: away from the device, or else nearest to its budget.

    Its time is the middle one of them all.
    """

    def weakness(result: Result) -> tuple[bool, float]:
        budget = result.facts.figure(BUDGET)
        return result.facts.evidence is not Evidence.DEVICE, budget.value if budget else 0.0

    weakest = max(passes, key=weakness)
    return replace(weakest, facts=with_middle_time(weakest.facts, (one.facts for one in passes)))


def _flaky(good: Result, bad: Result, repeats: Sequence[Result]) -> Attempt:
    counts = Tally.of_all(map(tally, repeats))
    failure = worst(bad.attempts or [bad])
    message = join_distinct(": ", [f"{counts}; {failure.status}", failure.message])
    return replace(
        good, status=Status.FLAKY, message=message, details=failure.details, output=failure.output
    )
