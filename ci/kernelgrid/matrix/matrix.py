"""The matrix, and the questions that every view of it asks."""

from __future__ import annotations

import functools
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelgrid.model.results import BAD, EVIDENCE, GOOD, SHARDS_SUITE, STATUSES, Column, Result

ONLY_OPTION = "--kg-test"
_DID_NOT_RUN = ("skipped", "unsupported", "missing")


def natural(name: str) -> list[str | int]:
    """A sort key under which 2.9 comes before 2.10."""
    return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]{1,18})", name))]


class Finding(NamedTuple):
    """A result, and where it lies."""

    column: Column
    suite: str
    test: str
    result: Result

    @property
    def name(self) -> str:
        return f"{self.suite}::{self.test}"

    @property
    def rerun(self) -> str:
        """The command that runs the test again; or the file or suite that it stands for."""
        if not self.column.command or self.suite == SHARDS_SUITE:
            return ""
        return f"{self.column.command} {ONLY_OPTION} {shlex.quote(self.name)}"


@dataclass
class Cell:
    counts: Counter[str] = field(default_factory=Counter)
    evidence: str = ""  # the weakest among its results

    @classmethod
    def of(cls, column: Column, results: Collection[Result]) -> Cell:
        evidence = column.evidence
        if evidence == "device" and any(column.evidence_of(r) != evidence for r in results):
            evidence = "host"
        return cls(Counter([result.status for result in results]), evidence)

    def __add__(self, other: Cell) -> Cell:
        weaker = max(self.evidence, other.evidence, key=EVIDENCE.index)
        return Cell(self.counts + other.counts, weaker)

    def __sub__(self, other: Cell) -> Cell:
        return Cell(self.counts - other.counts, self.evidence)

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


def row_name(test: str) -> str:
    """A row is a test function, with all its cases."""
    head, bracket, _ = test.partition("[")
    return head if head and bracket else test


@dataclass
class Matrix:
    """Its columns must not change once it has been asked a question."""

    columns: dict[str, Column]
    run: str = ""  # the run that has just ended, if one has
    notes: list[str] = field(default_factory=list)
    unused_entries: list[str] = field(default_factory=list)  # of expected.toml

    @property
    def reported(self) -> list[Column]:
        return [column for column in self.columns.values() if column.state != "absent"]

    @property
    def absent(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.state == "absent"]

    @functools.cached_property
    def suite_totals(self) -> dict[str, dict[str, Cell]]:
        """By suite and environment."""
        cells: dict[str, dict[str, Cell]] = {}
        for column in self.columns.values():
            for suite, tests in column.suites.items():
                cells.setdefault(suite, {})[column.name] = Cell.of(column, tests.values())
        return cells

    @functools.cached_property
    def totals(self) -> dict[str, Cell]:
        return {
            name: sum((self.suite_totals[s][name] for s in column.suites), Cell.of(column, ()))
            for name, column in self.columns.items()
        }

    @functools.cached_property
    def rows(self) -> dict[str, dict[str, list[str]]]:
        """Test ids, by suite and row. The suites that the most columns run come first."""
        suites: dict[str, dict[str, Result]] = {}
        for column in self.columns.values():
            for suite, tests in column.suites.items():
                suites.setdefault(suite, {}).update(tests)
        rows: dict[str, dict[str, list[str]]] = {}
        reach = Counter(suite for column in self.columns.values() for suite in column.suites)
        for suite in sorted(suites, key=lambda suite: (-reach[suite], suite)):
            for test in suites[suite]:
                rows.setdefault(suite, {}).setdefault(row_name(test), []).append(test)
        return rows

    @functools.cached_property
    def failures(self) -> list[Finding]:
        return self.having(BAD)

    @functools.cached_property
    def _not_passed(self) -> list[Finding]:
        return [
            Finding(column, suite, test, result)
            for column in self.columns.values()
            for suite, tests in column.suites.items()
            for test, result in tests.items()
            if result.status != "passed"
        ]

    def having(self, statuses: Sequence[str]) -> list[Finding]:
        """Any status but `passed`."""
        return [finding for finding in self._not_passed if finding.result.status in statuses]

    @functools.cached_property
    def ran_nowhere(self) -> list[str]:
        def ran(suite: str, test: str) -> bool:
            results = (column.result(suite, test) for column in self.columns.values())
            return any(result and result.status not in _DID_NOT_RUN for result in results)

        idle = self.having(_DID_NOT_RUN)
        tests = {(f.suite, f.test): f.name for f in idle if f.suite != SHARDS_SUITE}
        return [name for place, name in tests.items() if not ran(*place)]

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before trusting the matrix."""
        commits: dict[str, list[str]] = {}
        for column in self.reported:
            for commit in filter(None, column.commit.split(" / ") if column.suites else ()):
                commits.setdefault(commit, []).append(column.name)
        sources = "; ".join(f"{commit}: {some(names, 3)}" for commit, names in commits.items())
        mixed = [f"the columns come from different commits ({sources})"] * (len(commits) > 1)
        return [*mixed, *self.notes]

    def earlier(self, column: Column) -> str:
        """Says so if some of a column's results are older than its heading, or were left out."""
        if self.run and column.run and column.run != self.run:
            return f"from an earlier run ({column.started[:16].replace('T', ' ')} UTC)"
        if self.run and (old := [shard for shard, run in column.shards.items() if run != self.run]):
            return f"shard {', '.join(sorted(old))}: from an earlier run"
        count = column.run and sum(column.is_earlier(r) for _, _, r in column.results())
        if count:
            return f"{count} results are from earlier runs"
        return "only some of its tests have been run" if column.partial and column.suites else ""


def sdk_versions(column: Column) -> list[str]:
    return [f"{name} {column.versions[name]}" for name in column.sdk if name in column.versions]


def some(names: Iterable[str], most: int) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
