"""Finds where a test's verdict changes along a line of commits or releases. It does no I/O."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from kernelgrid.base.errors import Error, Exit

_FEWEST_IF_FLAKY = 10
_MOST_IF_FLAKY = 30
_ACCEPTED_MISS = 0.01  # the chance that a flaky test passes for a steady one, at one step


@dataclass(frozen=True)
class Tally:
    """What the runs of the test have shown at one point. With no run, it cannot be judged."""

    passes: int = 0
    failures: int = 0
    message: str = ""  # of the first failure; or else why it cannot be judged
    is_unloaded: bool = False  # what failed is the import of the test, and not the test

    def __add__(self, later: Tally) -> Tally:
        return Tally(
            self.passes + later.passes,
            self.failures + later.failures,
            self.message or later.message,
            self.is_unloaded or later.is_unloaded,
        )

    @property
    def runs(self) -> int:
        return self.passes + self.failures

    @property
    def is_flaky(self) -> bool:
        return bool(self.passes and self.failures)

    @property
    def verdict(self) -> str:
        if self.is_flaky:
            return "is flaky"
        if self.failures:
            return "fails to load" if self.is_unloaded else "fails"
        return "passes" if self.passes else "cannot be judged"

    def __str__(self) -> str:
        count = f" ({self.failures} of {self.runs} runs failed)" if self.is_flaky else ""
        return f"{self.verdict}{count}" + (f": {self.message}" if self.message else "")


# Gives all that is known of a point, once it has had at least that many runs.
Trial = Callable[[str, int], Tally]
# Gives the other lines that lead to a point, apart from the one through its predecessor.
Branches = Callable[[str, str], Sequence[Sequence[str]]]


class Side(Enum):
    """The end that a point is like."""

    OLD = auto()
    NEW = auto()
    NEITHER = auto()


class NoAnswer(Error):
    """The ends give nothing to search for."""


class EndsAgree(NoAnswer):
    code = Exit.FAILED


@dataclass(frozen=True)
class Finding:
    is_break: bool  # or else a mend
    before: str  # the last point that is known to be like the old end
    suspects: Sequence[str]  # the last is like the new end; any others could not be placed


def search(
    line: Sequence[str],
    trial: Trial,
    repeat: int,
    *,
    branches: Branches = lambda before, point: (),
    name: Callable[[str], str] = str,
) -> Finding:
    """`line` runs from the old end to the new. Each point is tried at least `repeat` times."""
    while True:
        try:
            return _Search(trial, repeat, branches, name).find(line)
        except _FlakyAfterAll:
            repeat = _FEWEST_IF_FLAKY


class _FlakyAfterAll(Exception):
    """The test has both passed and failed at one point, so a few runs have proved nothing."""


class _Search:
    def __init__(
        self, trial: Trial, repeat: int, branches: Branches, name: Callable[[str], str]
    ) -> None:
        self._trial = trial
        self._repeat = repeat
        self._branches = branches
        self._name = name
        self._runs_to_be_steady = repeat

    def find(self, line: Sequence[str]) -> Finding:
        self._check_ends(line[0], line[-1])
        before, suspects = self._into_branches(*self._narrow(line))
        is_break = not self._old.failures or not self._new.passes
        return Finding(is_break, before, suspects)

    def _check_ends(self, old: str, new: str) -> None:
        ends = {end: self._at_an_end(end) for end in (old, new)}
        if flaky := [tally for tally in ends.values() if tally.is_flaky]:
            is_mostly_good = any(not tally.failures for tally in ends.values())
            telling = flaky[0].failures if is_mostly_good else flaky[0].passes
            self._runs_to_be_steady = max(self._repeat, _runs_to_see(telling / flaky[0].runs))
            ends = {end: self._at_an_end(end) for end in ends}
        self._old, self._new = ends[old], ends[new]
        if _signs(self._old) != _signs(self._new):
            return
        # Nobody searches for a failure that they have not seen, so it may be a rare one.
        may_be_rare = not self._new.failures and 1 < self._repeat < _FEWEST_IF_FLAKY
        if may_be_rare and self._trial(new, _FEWEST_IF_FLAKY).is_flaky:
            raise _FlakyAfterAll
        for end, other in ((old, new), (new, old)):
            if ends[end].is_unloaded and not ends[other].is_unloaded:
                raise NoAnswer(f"the end {self._name(end)} cannot be judged: the test {ends[end]}")
        raise EndsAgree(
            f"both ends agree: the test {self._old.verdict} in {self._name(old)} and in "
            f"{self._name(new)}, so there is no change to find. Give a wider range; or, if the "
            "test is flaky, a higher --repeat."
        )

    def _at_an_end(self, end: str) -> Tally:
        tally = self._tally(end)
        if not tally.runs:
            raise NoAnswer(f"the end {self._name(end)} cannot be judged: {tally.message}")
        return tally

    def _tally(self, point: str) -> Tally:
        tally = self._trial(point, self._repeat)
        if tally.is_flaky and self._repeat < _FEWEST_IF_FLAKY:
            raise _FlakyAfterAll
        if tally.runs and not tally.is_flaky:
            tally = self._trial(point, self._runs_to_be_steady)
        return tally

    def _side(self, point: str) -> Side:
        tally, old, new = self._tally(point), self._old, self._new
        # An import that fails for a few commits says nothing of a test that fails otherwise.
        if not tally.runs or (tally.is_unloaded and not (old.is_unloaded or new.is_unloaded)):
            return Side.NEITHER
        if old.is_flaky:
            return Side.NEW if _signs(tally) == _signs(new) else Side.OLD
        if _signs(tally) == _signs(old):
            return Side.OLD
        return Side.NEITHER if tally.is_flaky and not new.is_flaky else Side.NEW

    def _narrow(self, line: Sequence[str]) -> tuple[str, Sequence[str]]:
        low, high = 0, len(line) - 1
        unplaced: set[int] = set()
        while (index := _next(low, high, unplaced)) is not None:
            side = self._side(line[index])
            if side is Side.OLD:
                low = index
            elif side is Side.NEW:
                high = index
            else:
                unplaced.add(index)
        return line[low], line[low + 1 : high + 1]

    def _into_branches(self, before: str, suspects: Sequence[str]) -> tuple[str, Sequence[str]]:
        """If the change came with a merge, look for it among the commits that were merged."""
        *unplaced, merge = suspects
        for branch in self._branches([before, *unplaced][-1], merge):
            if self._side(branch[-1]) is Side.OLD or self._side(branch[0]) is Side.NEW:
                continue  # one that left before some fix had the fault from its start
            inner_before, inner = self._narrow([*branch, merge])
            if inner[-1] == merge:
                unplaced += inner[:-1]
            elif self._side(inner_before) is Side.OLD:
                return self._into_branches(inner_before, inner)
        return before, [*unplaced, merge]


def _signs(tally: Tally) -> tuple[bool, bool]:
    return bool(tally.passes), bool(tally.failures)


def _runs_to_see(rate: float) -> int:
    """How many runs it takes for an outcome with this rate to show."""
    runs = math.ceil(math.log(_ACCEPTED_MISS) / math.log(1 - rate))
    return min(runs, _MOST_IF_FLAKY)


def _next(low: int, high: int, unplaced: set[int]) -> int | None:
    """The middle of the longest stretch that is untried, since broken points come in rows."""
    tried = [low, *sorted(index for index in unplaced if low < index < high), high]
    start, end = max(pairwise(tried), key=lambda pair: pair[1] - pair[0])
    return (start + end) // 2 if end - start > 1 else None
