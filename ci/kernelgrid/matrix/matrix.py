"""The matrix, and the questions that every view of it asks."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelgrid.base.wording import abbreviate, join_distinct, shell_word
from kernelgrid.matrix import last_results
from kernelgrid.matrix.cell import Cell
from kernelgrid.matrix.run_changes import day
from kernelgrid.model.column import Column
from kernelgrid.model.results import Result
from kernelgrid.model.test_ids import (
    ARGUMENTS,
    ONLY_OPTION,
    SHARDS_SUITE,
    WHOLE_SUITE,
    full_name,
    row_name,
)
from kernelgrid.model.words import State, Status


class Place(NamedTuple):
    """One test in one column, which need not have a result for it."""

    env: str
    suite: str
    test: str


class Finding(NamedTuple):
    """A result, and where it lies."""

    column: Column
    suite: str
    test: str
    result: Result

    @property
    def name(self) -> str:
        return full_name(self.suite, self.test)

    @property
    def place(self) -> Place:
        return Place(self.column.name, self.suite, self.test)

    @property
    def rerun(self) -> str:
        """The command that runs the test again; or the file or suite that it stands for."""
        command, pick = self.result.run.command, picking(self.suite, self.test)
        return f"{command} {pick}" if command and pick else ""

    @property
    def rerun_note(self) -> str:
        """Says so if that command runs more than it names."""
        is_in_script = self.suite in self.result.run.scripts and self.test != WHOLE_SUITE
        return "runs the whole script" if is_in_script and self.rerun else ""


def picking(suite: str, test: str) -> str:
    """What a run's command needs at its end to run just this test; nothing, if it is no test."""
    if suite == SHARDS_SUITE or test == ARGUMENTS:
        return ""
    return f"{ONLY_OPTION} {shell_word(full_name(suite, test))}"


@dataclass(frozen=True)
class Matrix:
    columns: dict[str, Column]
    run: str = ""  # the id of the run that has just ended, if one has
    notes: list[str] = field(default_factory=list)
    unused_entries: list[str] = field(default_factory=list)  # of expected.toml
    optional: frozenset[str] = frozenset()  # the environments with `required = false`
    expired_entries: list[str] = field(default_factory=list)  # of expected.toml

    @functools.cached_property
    def reported(self) -> list[Column]:
        return [column for column in self.columns.values() if column.state is not State.ABSENT]

    @property
    def absent(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.state is State.ABSENT]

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
            name: sum((self.suite_totals[suite][name] for suite in column.suites), Cell())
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

    def title(self, suite: str, row: str) -> str:
        """A row's op, if one is recorded. Rows of a suite that share theirs add their function."""
        return self._titles.get((suite, row), "")

    @functools.cached_property
    def _titles(self) -> dict[tuple[str, str], str]:
        ops = {
            (suite, row_name(test)): result.facts.op
            for column in self.columns.values()
            for suite, results in column.suites.items()
            for test, result in results.items()
            if result.facts.op
        }
        uses = Counter((suite, op) for (suite, _), op in ops.items())
        return {
            (suite, row): op if uses[suite, op] == 1 else f"{op} ({row.partition('::')[2]})"
            for (suite, row), op in ops.items()
        }

    @functools.cached_property
    def failures(self) -> list[Finding]:
        return [finding for finding in self._not_passed if finding.result.status.is_bad]

    @property
    def known_failures(self) -> list[Finding]:
        return [finding for finding in self._not_passed if finding.result.status is Status.XFAILED]

    @functools.cached_property
    def _not_passed(self) -> list[Finding]:
        return [
            Finding(column, suite, test, result)
            for column in self.columns.values()
            for suite, test, result in column.notable_results()
            if result.status is not Status.PASSED and not result.is_not_selected
        ]

    @functools.cached_property
    def ran_nowhere(self) -> list[str]:
        def ran(suite: str, test: str) -> bool:
            results = (column.result(suite, test) for column in self.columns.values())
            return any(result and result.status.has_run for result in results)

        idle = {
            (finding.suite, finding.test): finding.name
            for finding in self._not_passed
            if not finding.result.status.has_run and finding.suite != SHARDS_SUITE
        }
        return [name for place, name in idle.items() if not ran(*place)]

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before trusting the matrix."""
        envs_by_source: dict[str, dict[str, None]] = {}
        for column in self.reported:
            for run in column.current_runs:
                if run.commit and column.suites and run.state is not State.NOT_SELECTED:
                    envs_by_source.setdefault(run.source_name, {})[column.name] = None
        if len(envs_by_source) < 2:
            return self.notes
        sources = (f"{source}: {abbreviate(envs, 3)}" for source, envs in envs_by_source.items())
        return [f"the columns come from different commits ({'; '.join(sources)})", *self.notes]

    def staleness_note(self, column: Column) -> str:
        """Says so if a column is older than this run, or some of its results are older than it."""
        notes = [*self._age_notes(column), outdated_note(column), *last_results.notes(column)]
        return join_distinct("; ", notes)

    def _age_notes(self, column: Column) -> Iterator[str]:
        last_run = column.last_run
        if not last_run.id or column.state is State.NOT_SELECTED:
            return
        old_shards = sorted(str(run.shard) for run in column.current_runs if run.id != self.run)
        if self.run and last_run.id != self.run:
            yield f"from an earlier run ({day(last_run)})"
        elif self.run and old_shards:
            yield f"shard {', '.join(old_shards)}: from an earlier run"
        elif count := _count_earlier(column):
            yield f"{count} results are from earlier runs"
        elif column.suites and last_run.is_partial and not column.is_complete:
            yield "only some of its tests have been run"


def _count_earlier(column: Column) -> int:
    """The results of earlier runs that are not outdated."""
    if len(column.runs) == 1:
        return 0
    return sum(column.is_earlier(one) and not one.is_outdated for _, _, one in column.results())


def outdated_note(column: Column) -> str:
    """How many of a column's results are outdated, and why; nothing, if none is."""
    runs = [
        one.run
        for _, _, one in column.notable_results()
        if one.is_outdated and not one.is_not_selected
    ]
    if not runs:
        return ""
    sources = dict.fromkeys(run.source_name for run in runs if run.source != column.last_run.source)
    if sources:
        last = column.last_run.source_name
        why = f"they come from {abbreviate(sources, 3)}, and the last run from {last}"
    else:
        why = "a later run could not get to their tests"
    return f"{len(runs)} results are outdated: {why}"
