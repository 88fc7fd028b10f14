"""Judges a kernel's time: a slowdown is past both the user's limit and the noise."""

from __future__ import annotations

import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from kernelgrid.matrix.timing_series import Chip, Sample, is_same_code, runs_and_times
from kernelgrid.matrix.usual_time import BEYOND_LUCK, FEWEST_RUNS, scatter, usual
from kernelgrid.model.facts import Facts
from kernelgrid.model.history import History, chronology
from kernelgrid.model.history_runs import TestKey
from kernelgrid.model.results import Result
from kernelgrid.model.runs import Run
from kernelgrid.model.timing import SPREAD, TIME, Timing, in_words, timing_of

_RUNS_WITHOUT_SPREAD = 5  # with so many, history alone tells the noise
_RECENT = 8  # runs up to the baseline; the usual time is not below all of them
_STARTED = attrgetter("started")
_CONFIRMING = 0.8  # the part of the baseline's jump that the next run must repeat
_WIDEST_SPREAD = 0.5  # a wider one comes of a few stalled calls, which hardly move the median
_ROUNDING = 1e-6  # so that 110 after 100 is not past a limit of 10%


@dataclass(frozen=True)
class Comparison:
    """A time, beside the one that it is held to. Shares are fractions: 0.1 is 10%."""

    was: float
    now: float
    limit: float
    noise: float | None = None  # None: unknown
    runs: int = 1  # that `was` is taken from
    noise_runs: int = 0  # that the noise is taken from; 0 if it is from the recorded spread
    before_baseline: float | None = None  # what was usual, if the baseline itself is slower

    @property
    def is_past_limit(self) -> bool:
        return self.now / self.was - 1 > self.limit + _ROUNDING

    @property
    def is_slowdown(self) -> bool:
        return self.is_past_limit and self.now / self.was - 1 > (self.noise or 0.0)

    def __str__(self) -> str:
        was = in_words(self.was) + (f" over {self.runs} runs" if self.runs > 1 else "")
        if self.noise is None:
            noise = "noise unknown"
        else:
            source = f"over {self.noise_runs} runs" if self.noise_runs else "by its spread"
            noise = f"noise {self.noise:.1%} {source}"
        figures = f"{was} -> {in_words(self.now)}; limit {self.limit * 100:g}%, {noise}"
        return f"{self.now / self.was:.2f}x slower ({figures})"


def chip_of(result: Result) -> Chip:
    return Chip.of(result.run, result.evidence)


def why_not_comparable(before: Result, after: Result) -> str:
    """Why the times of two results say nothing of each other; empty if they do."""
    was, now = chip_of(before), chip_of(after)
    if not (was.is_real and now.is_real):
        return f"the times of {was if now.is_real else now} say nothing of a chip's speed"
    if was != now:
        return f"the earlier times are from {was}, and these from {now}"
    if before.run.env != after.run.env and now.is_unknown:
        return f"nothing says that {before.run.env} and {after.run.env} have the same chip"
    if after.run.id and (before.run.env, before.run.id) == (after.run.env, after.run.id):
        return "both sides are the same run"
    return ""


def compare_times(
    key: TestKey, before: Result, after: Result, limit: float, history: History
) -> Comparison | None:
    """None unless both are passes, with times that can be compared."""
    was, now = timing_of(before.facts), timing_of(after.facts)
    if not (was and now and before.status.is_good and after.status.is_good):
        return None
    if why_not_comparable(before, after):
        return None
    alone = Comparison(was.microseconds, now.microseconds, limit, _by_spread(was, now))
    runs, times = runs_and_times(history.table(before.run.env), key, chip_of(before))
    if len(times) < FEWEST_RUNS - 1:
        return alone
    judged = _kept_run(after, runs, times)
    baseline = _kept_run(before, runs, times, judged)
    if not baseline.id:
        return alone
    recent = times[max(0, bisect_right(runs, baseline.started, key=_STARTED) - _RECENT) :]
    if now.microseconds <= min([was.microseconds, *recent]) * (1 + limit):
        return alone  # as nearly all are, so that few series need to be fitted
    series = [one for one in map(Sample, runs, times) if _is_independent(one.run, baseline, judged)]
    series = sorted([*series, Sample(baseline, was.microseconds)], key=_by_time)
    if len(series) < FEWEST_RUNS:
        return alone
    return _with_history(alone, series, baseline, _unrest(was, now))


def _kept_run(result: Result, runs: list[Run], times: list[float], other: Run | None = None) -> Run:
    """Another tool's run gets its id only in history, where its time tells which it is."""
    timing = None if result.run.id else timing_of(result.facts)
    if not timing:
        return result.run
    for run, time in zip(reversed(runs), reversed(times), strict=True):
        if run is not other and math.isclose(time, timing.microseconds, rel_tol=_ROUNDING):
            return run
    return result.run


def _by_time(sample: Sample) -> tuple[str, str, int, int]:
    return chronology(sample.run)


def _is_independent(run: Run, baseline: Run, judged: Run) -> bool:
    """A change must not excuse itself by having been run before, nor by earlier experiments."""
    if run.id in (baseline.id, judged.id) or run.edits not in ("", baseline.edits):
        return False
    return run.started <= baseline.started or not is_same_code(run, judged)


def _with_history(
    alone: Comparison, series: Sequence[Sample], baseline: Run, unrest: float
) -> Comparison:
    """`series` has the baseline's time, and those of the other kept runs."""
    own = [one.microseconds for one in series if is_same_code(one.run, baseline)] or [alone.was]
    # What came after the baseline tells the noise, but is not what the change is compared with.
    times = [
        one.microseconds
        for one in series
        if one.run.started <= baseline.started or is_same_code(one.run, baseline)
    ]
    was, runs = usual(times) if len(times) >= FEWEST_RUNS else (alone.was, 1)
    found = replace(alone, was=was, runs=runs)
    noise = max(scatter([one.microseconds for one in series], runs), unrest)
    if len(series) >= _RUNS_WITHOUT_SPREAD or noise > (alone.noise or 0.0):
        found = replace(found, noise=noise, noise_runs=len(series))
    return _allowing_for_a_step(found, own)


def _allowing_for_a_step(found: Comparison, own: Sequence[float]) -> Comparison:
    """The baseline's own commit may have changed the time, too lately for history to show it.

    That is believed of a speed-up beyond luck, and of a slowdown that the judged run repeats.
    """
    slow, fast = statistics.median_high(own), statistics.median_low(own)
    if slow * max(BEYOND_LUCK, 1 + (found.noise or 0.0)) < found.was:
        return replace(found, was=slow, runs=len(own))
    is_repeated = math.log(found.now / found.was) >= _CONFIRMING * math.log(fast / found.was)
    if is_repeated and replace(found, now=fast).is_slowdown:
        return replace(found, was=fast, runs=len(own), before_baseline=found.was)
    return found


def _by_spread(was: Timing, now: Timing) -> float | None:
    """The two spreads together, each as a share of its time. One alone stands for both."""
    shares = [share for one in (was, now) if (share := _share(one)) is not None]
    return 2 * statistics.fmean(shares) if shares else None


def _unrest(was: Timing, now: Timing) -> float:
    """How much wider the spread has become, as it does when a machine is busy during one run."""
    before, after = _share(was), _share(now)
    return 0.0 if before is None or after is None else after - before


def _share(timing: Timing) -> float | None:
    if timing.spread is None:
        return None
    return min(_WIDEST_SPREAD, timing.spread / timing.microseconds)


def earlier_result(key: TestKey, result: Result, history: History) -> Result | None:
    """A stand-in for a baseline: the last timed pass of other code, or else of any."""
    table = history.table(result.run.env)
    runs, times = runs_and_times(table, key, chip_of(result))
    judged = _kept_run(result, runs, times)
    earlier = runs[: bisect_left(runs, chronology(judged), key=chronology)]
    if not earlier:
        return None
    run = next((one for one in reversed(earlier) if not is_same_code(one, judged)), earlier[-1])
    point = table.kept[bisect_left(table.runs, chronology(run), key=chronology)].point(key)
    if not point:
        return None
    facts = Facts({TIME: str(point.microseconds), SPREAD: str(point.spread)}, {}, point.evidence)
    return Result(point.status, facts=facts, run=point.run)
