"""What a report says of flaky tests, of quarantines, and of entries that have expired."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kernelgrid.matrix.flakes import Flake, Streak, flakes_in, streak_of
from kernelgrid.matrix.matrix import Finding, Matrix, Place
from kernelgrid.matrix.remarks import Remark
from kernelgrid.model.column import Column
from kernelgrid.model.history import History
from kernelgrid.model.repeats import tally
from kernelgrid.model.test_ids import full_name, row_name
from kernelgrid.model.words import Status

EXPIRED = "Entries in expected.toml that have expired, and no longer apply"
FLAKY = "Flaky tests"
CLEAN = "Quarantined tests that have long been clean"


def remarks(matrix: Matrix, history: History) -> Iterator[Remark]:
    yield from (Remark(EXPIRED, entry) for entry in matrix.expired_entries)
    found = [pair for column in matrix.reported for pair in flaky_tests(column, history)]
    for finding, flake in sorted(found, key=lambda pair: -pair[1].rate):
        text = f"{finding.column.name} {finding.name}: {flake}"
        if finding.result.is_quarantined:
            text += "; quarantined"
        yield Remark(FLAKY, text, (finding.place,))
    for column in matrix.reported:
        yield from _on_clean_tests(column, history)


def flaky_tests(column: Column, history: History) -> Iterator[tuple[Finding, Flake]]:
    """Those that are flaky now, or were in history and have not long been clean since."""
    table = history.table(column.name)
    flakes = flakes_in(table)
    for suite, test, result in column.results() if flakes else column.notable_results():
        flake = flakes.get((suite, test))
        if (result.listed_status or result.status) is Status.FLAKY:
            yield Finding(column, suite, test, result), flake or Flake(tally(result), result.run)
        elif flake and not streak_of(table, (suite, test)).is_long:
            yield Finding(column, suite, test, result), flake


def clean_streak(finding: Finding, history: History) -> Streak | None:
    """The passes of a test that has long been clean."""
    if finding.result.status is not Status.PASSED:
        return None
    streak = streak_of(history.table(finding.column.name), (finding.suite, finding.test))
    return streak if streak.is_long else None


def _on_clean_tests(column: Column, history: History) -> Iterator[Remark]:
    """A remark for each test function, with the shortest streak among its clean cases."""
    rows: dict[str, dict[Place, Streak]] = defaultdict(dict)
    for suite, test, result in column.notable_results():
        if result.is_quarantined:
            finding = Finding(column, suite, test, result)
            if streak := clean_streak(finding, history):
                rows[full_name(suite, row_name(test))][finding.place] = streak
    for row, streaks in rows.items():
        first, *others = streaks
        name = f"{row} ({len(streaks)} cases)" if others else full_name(first.suite, first.test)
        shortest = min(streaks.values(), key=lambda streak: streak.passes)
        text = f"{column.name} {name}: {shortest}, so it can leave expected.toml"
        yield Remark(CLEAN, text, tuple(streaks))
