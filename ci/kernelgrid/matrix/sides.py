"""Compares two sides, each of which is a current column or a kept run.

views/page/diff.js does the same in the browser, and a test holds the two together.
"""

from __future__ import annotations

from dataclasses import dataclass

from kernelgrid.matrix.changes import DEFAULT_RULES, Change, Rules, compare_columns
from kernelgrid.matrix.whole_runs import WholeRun
from kernelgrid.model.column import Column
from kernelgrid.model.words import State


@dataclass(frozen=True)
class Side:
    column: Column
    kept: WholeRun | None = None  # that the column is made from

    @classmethod
    def of(cls, kept: WholeRun) -> Side:
        return cls(kept.column(), kept)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.kept.narrowing) if self.kept else is_narrowed(self.column)

    def was_to_run(self, suite: str, test: str) -> bool:
        """Whether a lack of that test would mean something."""
        if self.column.result(suite, test):
            return True
        if self.column.leaves_out(suite):
            return False
        return not self.is_narrowed or bool(self.column.obstacle(suite, test))


def is_narrowed(column: Column) -> bool:
    """Whether only some of a current column's tests have been asked for."""
    return column.state is State.RAN and column.last_run.is_partial and not column.is_complete


def compare_sides(old: Side, new: Side, rules: Rules = DEFAULT_RULES) -> list[Change]:
    """Where a kept run takes part, a test that one side left out is neither lost nor new."""
    changes = list(compare_columns(old.column, new.column, rules))
    if not (old.kept or new.kept):
        return changes
    return [
        change
        for change in changes
        if old.was_to_run(change.suite, change.test) and new.was_to_run(change.suite, change.test)
    ]
