"""The kept runs of each environment: test by test as points, or all at once as a table."""

from __future__ import annotations

import functools
import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

from kernelgrid.model.history_runs import NOT_IN_RUN, KeptRun, Point, TestKey, Tests
from kernelgrid.model.results import Record
from kernelgrid.model.runs import Run

__all__ = ["History", "Point", "Table"]

_Stretch = tuple[int, int, int]  # start and stop among a run's tests, and start among the table's


class Table:
    """One environment's kept runs, lined up. Scanning it makes no object for any point.

    A grid has a row for each run, oldest first, with an item for each of `tests`. So
    `grid[table.of(place)]` is one test in every run.
    """

    def __init__(self, kept: Iterable[KeptRun] = ()) -> None:
        self.kept = sorted(kept, key=lambda one: chronology(one.run))
        self.runs = [one.run for one in self.kept]
        self._numbers: dict[str, array[float]] = {}

    @functools.cached_property
    def tests(self) -> Tests:
        """Those of all runs."""
        return self._alignment.tests

    @functools.cached_property
    def _alignment(self) -> _Alignment:
        return _align(frozenset(one.tests for one in self.kept))

    def of(self, place: int) -> slice:
        """Picks the test at that place from a grid."""
        return slice(place, None, len(self.tests.keys))

    @functools.cached_property
    def statuses(self) -> str:
        """A grid of the letters in STATUSES, or NOT_IN_RUN."""
        return self._letters([one.statuses for one in self.kept])

    @functools.cached_property
    def evidence(self) -> str:
        """A grid of the letters in EVIDENCES, or NOT_IN_RUN."""
        return self._letters([one.evidence for one in self.kept])

    def has(self, name: str) -> bool:
        """Whether any test has that one of NUMBERS."""
        return any(name in one.numbers for one in self.kept)

    def numbers(self, name: str) -> array[float]:
        """A grid of one of NUMBERS, with NaN where there is none."""
        if name not in self._numbers:
            grid = array("f", [math.nan]) * (len(self.kept) * len(self.tests.keys))
            self._fill(memoryview(grid), [one.numbers.get(name) for one in self.kept])
            self._numbers[name] = grid
        return self._numbers[name]

    def _letters(self, rows: Sequence[str]) -> str:
        grid = bytearray(NOT_IN_RUN.encode()) * (len(self.kept) * len(self.tests.keys))
        self._fill(memoryview(grid), [row.encode() for row in rows])
        return grid.decode()

    def _fill(self, grid: memoryview, rows: Sequence[bytes | array[float] | None]) -> None:
        for number, (one, row) in enumerate(zip(self.kept, rows, strict=True)):
            if row:
                source, target = memoryview(row), grid[number * len(self.tests.keys) :]
                for start, stop, place in self._alignment.stretches[one.tests]:
                    target[place : place + stop - start] = source[start:stop]


class _Alignment:
    """All tests of several lists, and where each list's go among them."""

    def __init__(self, lists: frozenset[Tests]) -> None:
        self.tests = next(iter(lists), Tests(()))
        if len(lists) > 1:
            self.tests = Tests(tuple(sorted(set[TestKey]().union(*(one.keys for one in lists)))))
        self.stretches = {one: self._stretches(one) for one in lists}

    def _stretches(self, tests: Tests) -> list[_Stretch]:
        """Runs have nearly the same tests, so a few slices put a whole row in its places."""
        if tests is self.tests:
            return [(0, len(tests.keys), 0)]
        places = list(map(self.tests.places.__getitem__, tests.keys))
        starts = [i for i, place in enumerate(places) if not i or place != places[i - 1] + 1]
        stops = [*starts[1:], len(places)]
        return [(start, stop, places[start]) for start, stop in zip(starts, stops, strict=False)]


_align = functools.lru_cache(maxsize=16)(_Alignment)  # environments often have the same tests


class History:
    """Each shard of a run is a run of its own here. The latest run is among those kept."""

    def __init__(self, kept: Iterable[KeptRun] = (), faults: Iterable[str] = ()) -> None:
        by_env: dict[str, list[KeptRun]] = defaultdict(list)
        for one in kept:
            by_env[one.run.env].append(one)
        self._tables = {env: Table(runs) for env, runs in sorted(by_env.items())}
        self.faults = list(faults)  # a sentence on each file that could not be read

    @classmethod
    def of(cls, records: Iterable[Record]) -> History:
        return cls(map(KeptRun.of, records))

    def __bool__(self) -> bool:
        return bool(self._tables)

    @property
    def envs(self) -> list[str]:
        return list(self._tables)

    def table(self, env: str) -> Table:
        return self._tables.get(env) or Table()

    def runs(self, env: str) -> list[Run]:
        """Oldest first."""
        return self.table(env).runs

    def series(self, env: str, suite: str, test: str) -> list[Point]:
        """A point for each run that had the test, oldest first."""
        points = (one.point((suite, test)) for one in self.table(env).kept)
        return [point for point in points if point]


def chronology(run: Run) -> tuple[str, str, int, int]:
    """A sort key that tells any two runs of an environment apart."""
    return run.started, run.id, run.shard.count, run.shard.number
