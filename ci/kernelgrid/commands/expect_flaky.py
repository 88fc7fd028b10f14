"""What `kernelgrid expect` learns from history: which quarantines to add, renew and remove."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from kernelgrid.config import expected
from kernelgrid.config.expected import Entry
from kernelgrid.matrix.flake_remarks import clean_streak, flaky_tests
from kernelgrid.matrix.flakes import Flake
from kernelgrid.matrix.matrix import Finding
from kernelgrid.model.column import Column
from kernelgrid.model.history import History
from kernelgrid.model.known_failures import KnownFailures
from kernelgrid.model.test_ids import full_name, matches

_FAILURES_OF_A_BREAK = 5  # in a row


def in_need_of_quarantine(
    entries: list[Entry], column: Column, history: History
) -> Iterator[Finding]:
    """The flaky tests whose last result no entry accounts for."""
    known = KnownFailures(expected.applicable(entries, column.name, column.versions))
    for finding, flake in flaky_tests(column, history):
        _, suite, test, result = finding
        as_it_ran = replace(result, status=result.listed_status or result.status)
        if known.is_quarantined(suite, test) or known.explaining(suite, test, as_it_ran):
            continue
        if not _has_broken_since(finding, flake, history):
            yield finding


def _has_broken_since(finding: Finding, flake: Flake, history: History) -> bool:
    """Whether a test that was flaky now fails every time, with other code or another set-up."""
    run = finding.result.run
    if (run.source, run.setup) == (flake.last.source, flake.last.setup):
        return False
    points = reversed(history.series(finding.column.name, finding.suite, finding.test))
    failures = sum(point.failures for point in takewhile(lambda point: not point.passes, points))
    return failures >= _FAILURES_OF_A_BREAK


def named_by(entry: Entry, columns: list[Column]) -> list[Finding]:
    """The results that an entry is about, whether or not it has expired."""
    return [
        Finding(column, suite, test, result)
        for column in columns
        if entry.is_for(column.name, column.versions)
        for suite, test, result in column.results()
        if matches(entry.test, full_name(suite, test))
    ]


def has_long_been_clean(entry: Entry, columns: list[Column], history: History) -> bool:
    """Whether all its tests have. Where an environment has not run in full, nobody knows."""
    if not all(column.is_complete for column in columns if matches(entry.envs, column.name)):
        return False
    ran = [finding for finding in named_by(entry, columns) if finding.result.status.has_run]
    return bool(ran) and all(clean_streak(finding, history) for finding in ran)
