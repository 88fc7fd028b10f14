"""Finds the tests that still pass, but use markedly more of their error budget than they did."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from kernelgrid.matrix.matrix import Matrix, Place
from kernelgrid.matrix.remarks import Remark
from kernelgrid.matrix.run_changes import label, new_set_up
from kernelgrid.model.history import History, Table
from kernelgrid.model.history_runs import GOOD_LETTERS, NOT_IN_RUN
from kernelgrid.model.runs import Run
from kernelgrid.model.test_ids import full_name

HEADING = "Accuracy that drifts"

_FEWEST_RUNS = 3
_LEAST_RISE = 0.15  # of the whole budget
_LEAST_SHARE = 0.25  # of the room that was left
_NOISE = 12  # times the mean fall from run to run, which makes about 7 standard deviations
_SETTLED = 20  # runs at one level, after which a rise is no news


@dataclass(frozen=True)
class Drift:
    place: Place
    start: Run  # the last run at the old level
    end: Run
    was: float
    now: float

    def __str__(self) -> str:
        words = [f"its share of the error budget has climbed from {self.was:.0%} to {self.now:.0%}"]
        if label(self.start) != label(self.end):
            words.append(f"between {label(self.start)} and {label(self.end)}")
        if news := new_set_up(self.start, self.end):
            words.append(f"with {news}")
        return " ".join(words)


def remarks(matrix: Matrix, history: History) -> list[Remark]:
    """On the passes that stand in the matrix. Those nearest to failing come first."""
    found = [
        drift
        for column in matrix.reported
        for drift in drifts(history, column.name)
        if (result := column.result(*drift.place[1:])) and result.status.is_good
    ]
    return [
        Remark(HEADING, f"{one.place.env} {full_name(*one.place[1:])}: {one}", (one.place,))
        for one in sorted(found, key=lambda one: -one.now)
    ]


def drifts(history: History, env: str) -> Iterator[Drift]:
    table = history.table(env)
    if len(table.runs) < _FEWEST_RUNS or not table.has("budget"):
        return
    grid = table.numbers("budget")
    for place, key in enumerate(table.tests.keys):
        letters = table.statuses[table.of(place)].rstrip(NOT_IN_RUN)
        shares = grid[table.of(place)]
        last = shares[len(letters) - 1]
        # A quick look, which rules out nearly every test. `min` passes over NaN.
        has_risen = last >= _LEAST_RISE and _is_marked(min(last, *shares), last)
        if has_risen and letters[-1] in GOOD_LETTERS:
            yield from _drift(table, Place(env, *key), letters, shares)


def _drift(table: Table, place: Place, letters: str, row: Sequence[float]) -> Iterator[Drift]:
    passes = [i for i, one in enumerate(letters) if one in GOOD_LETTERS and math.isfinite(row[i])]
    shares = [row[index] for index in passes]
    if len(shares) < _FEWEST_RUNS or passes[-1] != len(letters) - 1:
        return
    step, now = max(1, len(shares) // 5), shares[-1]
    was = min(median(shares[i : i + step]) for i in range(0, len(shares) - step, step))
    if not _is_marked(was, now):
        return
    falls = sum(max(0.0, one - later) for one, later in pairwise(shares))
    is_noise = now - was < _NOISE * falls / (len(shares) - 1)
    is_old = len(shares) > _SETTLED and now - median(shares[-_SETTLED:][:5]) < (now - was) / 10
    start = max(i for i in passes if row[i] <= was + (now - was) / 20)
    if not (is_noise or is_old):
        yield Drift(place, table.runs[start], table.runs[passes[-1]], was, now)


def _is_marked(was: float, now: float) -> bool:
    return now - was >= max(_LEAST_RISE, _LEAST_SHARE * (1 - was))
