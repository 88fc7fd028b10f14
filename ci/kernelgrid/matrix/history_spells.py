"""Since when each test has had its present status, and what was new at that time."""

from __future__ import annotations

import functools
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
    gone_at: Run | None  # the first whole run that no longer had it

    @property
    def is_gone(self) -> bool:
        return self.gone_at is not None

    @property
    def in_words(self) -> str:
        if self.gone_at:
            return f"no longer run since {label(self.gone_at)} ({self.status} before)"
        since = f"{self.status} since {label(self.first)}"
        if self.before:
            return f"{since} ({self._cause(self.before)})"
        return f"{since} ({'where it is new' if self.is_new else 'as far back as runs are kept'})"

    def _cause(self, before: Run) -> str:
        news = new_set_up(before, self.first)
        if not before.commit or before.source != self.first.source:
            was = f"{self.was} at {label(before)}"
            if before.commit and before.commit == self.first.commit:
                was += ", with other edits"
            return f"{was}; the set-up changed too: {news}" if news else was
        if news:
            return f"{self.was} before; the commit did not change, but the set-up did: {news}"
        return f"{self.was} before, with the same commit and set-up"


def spells(history: History, env: str) -> Iterator[Spell]:
    """One for each test. A run that never came to a test does not end its spell."""
    table = history.table(env)
    runs = table.runs
    earliest = full_set(runs)
    new_after = max((run.started for run in earliest), default="")

    @functools.cache
    def whole_run_from(index: int) -> Run | None:
        return next(iter(full_set(runs[index:])), None)

    for place, key in enumerate(table.tests.keys):
        letters = table.statuses[table.of(place)]
        silent = NOT_IN_RUN + _NOT_REACHED  # the letters of runs that say nothing of the test
        if not letters.strip(silent):
            silent = NOT_IN_RUN  # it has only ever been missing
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
            gone_at=whole_run_from(len(letters.rstrip(NOT_IN_RUN))),
        )
