"""Merges columns into the matrix, and answers the questions that every view of it asks."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from kernelgrid.results import BAD, GOOD, STATUSES, Column, Result

ONLY_OPTION = "--kg-test"


def merge(parts: Iterable[Column]) -> dict[str, Column]:
    """One column per name, whatever the order. The newest part describes it."""
    columns: dict[str, Column] = {}
    for part in sorted(parts, key=lambda part: (part.started, part.state != "ran"), reverse=True):
        column = columns.setdefault(part.name, replace(part, suites={}))
        if part.setup and column.setup and part.setup != column.setup:
            continue  # from before the environment changed
        for suite, test, result in part.results():
            tests = column.suites.setdefault(suite, {})
            other = tests.setdefault(test, result)
            if other.run == result.run and _rank(result) > _rank(other):
                tests[test] = result
    for column in columns.values():
        ran = [r for _, _, r in column.results() if r.status not in ("skipped", "unsupported")]
        if ran and all(column.evidence_of(result) == "host" for result in ran):
            column.evidence = "host"  # a device column in which nothing touched the device
    return {name: columns[name] for name in sorted(columns, key=natural)}


def _rank(result: Result) -> tuple[int, str, float]:
    return result.severity, result.message, result.seconds


def natural(name: str) -> list[str | int]:
    """A sort key under which 2.9 comes before 2.10."""
    return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]{1,18})", name))]


@dataclass
class Cell:
    counts: Counter[str] = field(default_factory=Counter)
    budget_used: float | None = None  # the most that a good result used
    evidence: str = ""  # set where it is weaker than the column's

    def add(self, result: Result, column: Column) -> None:
        self.counts[result.status] += 1
        if result.good and (used := result.figure("budget_used")) is not None:
            self.budget_used = max(used, self.budget_used or 0)
        if (evidence := column.evidence_of(result)) != column.evidence:
            self.evidence = evidence

    @property
    def verdict(self) -> str:
        """`good`, `bad` or `neither`."""
        if any(status in self.counts for status in BAD):
            return "bad"
        return "good" if any(status in self.counts for status in GOOD) else "neither"

    @property
    def parts(self) -> list[tuple[str, int]]:
        return [(status, self.counts[status]) for status in STATUSES if self.counts[status]]

    def __str__(self) -> str:
        return ", ".join(f"{count} {status}" for status, count in self.parts)


def total(column: Column) -> Cell:
    cell = Cell()
    for _, _, result in column.results():
        cell.add(result, column)
    return cell


def row_name(test: str) -> str:
    """A row is a test function, with all its cases."""
    head, bracket, _ = test.partition("[")
    return head if head and bracket else test


@dataclass
class Matrix:
    columns: dict[str, Column]
    run: str = ""  # the run that has just ended, if one has
    notes: list[str] = field(default_factory=list)

    @property
    def reported(self) -> list[Column]:
        return [column for column in self.columns.values() if column.state != "absent"]

    def rows(self) -> dict[str, dict[str, dict[str, Cell]]]:
        """Cells by suite, row and environment."""
        rows: dict[str, dict[str, dict[str, Cell]]] = {}
        for column in self.columns.values():
            for suite, test, result in column.results():
                cells = rows.setdefault(suite, {}).setdefault(row_name(test), {})
                if column.name not in cells:
                    cells[column.name] = Cell()
                cells[column.name].add(result, column)
        return dict(sorted(rows.items()))

    def failures(self) -> Iterator[tuple[Column, str, str, Result]]:
        for column in self.columns.values():
            yield from ((column, *found) for found in column.results() if found[2].bad)

    def earlier(self, column: Column) -> str:
        """Says so if some of a column's results are older than its heading."""
        if self.run and column.run and column.run != self.run:
            return f"from an earlier run ({column.started[:16].replace('T', ' ')} UTC)"
        count = sum(result.run != column.run for _, _, result in column.results())
        return f"{count} results are from earlier runs" if count else ""


def rerun(column: Column, suite: str, test: str) -> str:
    """The command that runs one test again; or the file or suite that a result stands for."""
    only = shlex.quote(f"{suite}::{test}")
    return f"{column.command} {ONLY_OPTION} {only}" if column.command else ""


def sdk_versions(column: Column) -> list[str]:
    return [f"{name} {column.versions[name]}" for name in column.sdk if name in column.versions]
