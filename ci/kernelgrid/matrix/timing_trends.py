"""Says how a kernel's time has moved over the kept runs: where, by how much, and with what."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from kernelgrid.matrix.run_changes import day, new_set_up
from kernelgrid.matrix.steps import Stretch, stretches
from kernelgrid.matrix.timing_series import latest_chip, runs_and_times
from kernelgrid.matrix.usual_time import BEYOND_LUCK, FEWEST_RUNS, scatter, usual
from kernelgrid.model.history import History
from kernelgrid.model.runs import Run
from kernelgrid.model.timing import in_words
from kernelgrid.model.words import Word

LEAST_FACTOR = 1.05


class Shape(Word):
    STEP = "step"
    DRIFT = "drift"
    JUMP = "jump"  # in the last run alone, so that it may yet prove to be chance


@dataclass(frozen=True)
class Shift:
    """A move of the usual time, from `was` in the run `start` to `now` in the run `end`."""

    shape: Shape
    start: Run
    end: Run
    was: float
    now: float
    runs: int = 2  # from the one to the other, with both

    @property
    def factor(self) -> float:
        return max(self.was, self.now) / min(self.was, self.now)

    def __str__(self) -> str:
        size = f"{self.factor:.2f}x {'slower' if self.now > self.was else 'faster'}"
        times = f"({in_words(self.was)} -> {in_words(self.now)})"
        if self.shape is Shape.STEP:
            return f"a step to {size} {times} {_at(self.start, self.end)}"
        if self.shape is Shape.JUMP:
            return f"{size} in the last run alone {times}, {_at(self.start, self.end)}"
        span = _span(self.start, self.end)
        return f"a drift to {size} {times} over {self.runs} runs, {span}"


def shifts(history: History, env: str, suite: str, test: str) -> list[Shift]:
    """The moves of 5% or more on the chip where the test was last timed, oldest first."""
    table = history.table(env)
    chip = latest_chip(table, (suite, test)) if table.has("microseconds") else None
    if not chip or not chip.is_real:
        return []
    runs, times = runs_and_times(table, (suite, test), chip)
    if len(times) < FEWEST_RUNS:
        return []
    parts = stretches(times)
    found = [*_steps_and_drifts(runs, parts), *_jump(runs, times, parts[-1])]
    return sorted(
        (shift for shift in found if shift.factor >= LEAST_FACTOR),
        key=lambda shift: shift.start.started,
    )


def _steps_and_drifts(runs: Sequence[Run], parts: Sequence[Stretch]) -> Iterator[Shift]:
    for left, right in pairwise(parts):
        yield Shift(Shape.STEP, runs[right.start - 1], runs[right.start], left.last, right.first)
    for part in parts:
        if part.drift:
            start, end = runs[part.drift[0]], runs[part.drift[-1]]
            yield Shift(Shape.DRIFT, start, end, part.first, part.last, len(part.drift))


def _jump(runs: Sequence[Run], times: Sequence[float], last: Stretch) -> Iterator[Shift]:
    if Shift(Shape.JUMP, runs[-2], runs[-1], last.last, times[-1]).factor < BEYOND_LUCK:
        return
    was, count = usual(times[:-1])
    jump = Shift(Shape.JUMP, runs[-2], runs[-1], was, times[-1])
    if jump.factor > 1 + scatter(times[:-1], count):
        yield jump


def _at(before: Run, after: Run) -> str:
    """What was new in the run `after`."""
    news = new_set_up(before, after)
    if before.source != after.source:
        commit = f"at {after.source_name}, after {before.source_name}"
        return f"{commit}, with {news}" if news else commit
    if news:
        return f"with {news}"
    when = f"on {day(after)}"
    return f"{when}, with no change of source or set-up" if after.commit else when


def _span(start: Run, end: Run) -> str:
    if start.source != end.source:
        span = f"from {start.source_name} to {end.source_name}"
    else:
        span = f"from {day(start)} to {day(end)}"
    news = new_set_up(start, end)
    return f"{span}, with {news}" if news else span
