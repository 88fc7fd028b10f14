"""Finds in history the tests that pass and fail by chance, and those that have stopped failing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from kernelgrid.base.wording import plural
from kernelgrid.model.history import Table
from kernelgrid.model.history_runs import NOT_IN_RUN, STATUS_LETTERS, STATUSES, KeptRun, TestKey
from kernelgrid.model.repeats import Tally
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Status

# A test has long been clean after so many passes in a row; or after fewer, over so many days.
MANY_PASSES = 100
FEW_PASSES, QUIET_DAYS = 10, 14

_PASS = STATUS_LETTERS[Status.PASSED]
_NO_VERDICT = NOT_IN_RUN + "".join(letter for letter, one in STATUSES.items() if not one.has_run)


@dataclass(frozen=True)
class Flake:
    """One test's attempts, at those commits and set-ups where it both passed and failed."""

    tally: Tally
    last: Run  # the latest run among them
    commits: int = 1

    @property
    def rate(self) -> float:
        return self.tally.failures / sum(self.tally)

    def __str__(self) -> str:
        percent = f"{self.rate:.0%}" if 0.01 <= self.rate <= 0.99 else f"{self.rate:.2%}"
        counts = f"failed {self.tally.failures} of {sum(self.tally)} attempts ({percent})"
        if self.commits > 1:
            return f"{counts} at {self.commits} commits, last at {self.last.source_name}"
        return f"{counts} at {self.last.source_name}" if self.last.commit else counts


def flakes_in(table: Table) -> dict[TestKey, Flake]:
    """Only runs of the same code and set-up are compared, so a break and its fix are no flake."""
    mixed: dict[TestKey, list[tuple[Tally, Run]]] = defaultdict(list)
    for rows in _alike_runs(table):
        runs = [table.kept[row] for row in rows]
        for place in _suspects(table, rows):
            key = table.tests.keys[place]
            counts = _tally(runs, key)
            if counts.passes and counts.failures:
                mixed[key].append((counts, runs[-1].run))
    return {
        key: Flake(
            Tally.of_all(counts for counts, _ in found),
            last=found[-1][1],
            commits=len({run.source for _, run in found}),
        )
        for key, found in mixed.items()
    }


def _alike_runs(table: Table) -> list[list[int]]:
    """Group the table's rows. The group that ran last comes last."""
    groups: dict[object, list[int]] = defaultdict(list)
    for row, run in enumerate(table.runs):
        # Where the code or the set-up is unknown, a run is like no other.
        groups[(run.source, run.setup) if run.commit and run.setup else row].append(row)
    return sorted(groups.values(), key=max)


def _marking(statuses: Iterable[Status]) -> bytes:
    """A translation that turns the letters of these statuses into 1, and all others into 0."""
    letters = {ord(STATUS_LETTERS[status]) for status in statuses}
    return bytes(code in letters for code in range(256))


_MAY_HAVE_PASSED = _marking([Status.PASSED, Status.FLAKY, Status.XPASSED])
_MAY_HAVE_FAILED = _marking(one for one in Status if one.has_run and one is not Status.PASSED)


def _suspects(table: Table, rows: list[int]) -> list[int]:
    """The places of the tests that may have done both. Each row is one integer, for speed."""
    width, passed, failed = len(table.tests.keys), 0, 0
    for row in rows:
        letters = table.statuses[row * width : (row + 1) * width].encode()
        passed |= int.from_bytes(letters.translate(_MAY_HAVE_PASSED))
        failed |= int.from_bytes(letters.translate(_MAY_HAVE_FAILED))
    return [match.start() for match in re.finditer(b"\1", (passed & failed).to_bytes(width))]


def _tally(runs: list[KeptRun], key: TestKey) -> Tally:
    passes = failures = 0
    for kept in runs:
        if (place := kept.tests.places.get(key)) is not None:
            more_passes, more_failures = kept.counts(place)
            passes += more_passes
            failures += more_failures
    return Tally(passes, failures)


@dataclass(frozen=True)
class Streak:
    """One test's passes since it last failed, at any commit."""

    passes: int = 0
    days: int = 0  # from the first of them to the last

    @property
    def is_long(self) -> bool:
        return self.passes >= (FEW_PASSES if self.days >= QUIET_DAYS else MANY_PASSES)

    def __str__(self) -> str:
        span = f" over {plural(self.days, 'day')}" if self.days else ""
        return f"passed {plural(self.passes, 'time')} in a row{span}"


def streak_of(table: Table, key: TestKey) -> Streak:
    place = table.tests.places.get(key)
    letters = "" if place is None else table.statuses[table.of(place)]
    start = len(letters.rstrip(_PASS + _NO_VERDICT))
    first, last = letters.find(_PASS, start), letters.rfind(_PASS, start)
    if first < 0:
        return Streak()
    passes = letters.count(_PASS, first)
    for kept in table.kept[first : last + 1]:
        if kept.attempts and (counts := kept.attempts.get(kept.tests.places.get(key, -1))):
            passes += max(0, counts[0] - 1)  # its further attempts
    return Streak(passes, _days_between(table.runs[first], table.runs[last]))


def _days_between(first: Run, last: Run) -> int:
    try:
        return (date.fromisoformat(last.started[:10]) - date.fromisoformat(first.started[:10])).days
    except ValueError:
        return 0  # one of them has no date
