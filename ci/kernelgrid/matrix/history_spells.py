"""Since when each test has had its present status, and what was new at that time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelgrid.matrix.matrix import Place
from kernelgrid.matrix.run_changes import label, new_set_up
from kernelgrid.model.history import History
from kernelgrid.model.history_runs import NOT_IN_RUN, STATUS_LETTERS, STATUSES
from kernelgrid.model.runs import Run, full_set
from kernelgrid.model.words import Status

_NOT_REACHED = STATUS_LETTERS[Status.MISSING]


@dataclass(frozen=True)
class Spell:
    """The latest runs of a test that all gave one status."""

    place: Place
    status: Status
    first: Run
    was: Status | None  # None if no kept run gave another
    before: Run | None  # the last run that gave `was`
    is_new: bool  # an earlier whole run did not have the test
    is_gone: bool  # nor did a later one

    @property
    def in_words(self) -> str:
        since = f"{self.status} since {label(self.first)}"
        if self.before:
            since += f" ({self._cause(self.before)})"
        else:
            since += " (where it is new)" if self.is_new else " (as far back as runs are kept)"
        return f"no longer run; until then {since}" if self.is_gone else since

    def _cause(self, before: Run) -> str:
        news = new_set_up(before, self.first)
        if not before.commit or before.source != self.first.source:
            was = f"{self.was} at {label(before)}"
            return f"{was}; the set-up changed too: {news}" if news else was
        if news:
            return f"{self.was} before; the commit did not change, but the set-up did: {news}"
        return f"{self.was} before, with the same commit and set-up"


def spells(history: History, env: str) -> Iterator[Spell]:
    """One for each test. A run that never came to a test does not end its spell."""
    table = history.table(env)
    runs = table.runs
    earliest, latest = full_set(runs), full_set(reversed(runs))
    new_after = max((run.started for run in earliest), default="")
    gone_before = min((run.started for run in latest), default="")
    for place, key in enumerate(table.tests.keys):
        letters = table.statuses[table.of(place)]
        silent = (
            NOT_IN_RUN + _NOT_REACHED if letters.strip(NOT_IN_RUN + _NOT_REACHED) else NOT_IN_RUN
        )
        told = letters.rstrip(silent)
        earlier = told.rstrip(silent + told[-1])
        first = runs[told.index(told[-1], len(earlier))]
        born = runs[len(letters) - len(letters.lstrip(NOT_IN_RUN))]
        yield Spell(
            Place(env, *key),
            STATUSES[told[-1]],
            first,
            STATUSES[earlier[-1]] if earlier else None,
            runs[len(earlier) - 1] if earlier else None,
            is_new=bool(earliest) and born.started > new_after,
            is_gone=runs[len(letters.rstrip(NOT_IN_RUN)) - 1].started < gone_before,
        )
