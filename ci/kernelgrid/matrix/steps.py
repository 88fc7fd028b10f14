"""Finds the steps and the slow drift in a series of times. It knows nothing but numbers.

All work is on logarithms, where a slowdown by some factor is the same for a short kernel and a
long one. Lone spikes are flattened, the series is cut wherever its mean shifts, and then the cuts
are chosen that explain it best as stretches which are either level or drifting.

A report scans thousands of series, so the inner loops are left to `map` and `accumulate`.
"""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, repeat
from operator import mul, sub
from typing import NamedTuple

_LEAST_NOISE = 0.005  # a coarse timer repeats itself exactly, which is not to be believed
_SPIKE = 4.0  # standard deviations from both neighbours
_SURE = 4.5  # standard deviations that a step or a drift must stand out by, in a long series
_FEW_RUNS, _PLAIN_STEP = 10, math.log(2.5)  # in so few, such a step counts whatever the noise
_SHORTEST_LEVEL = 2  # runs; one alone may be chance
_SHORTEST_DRIFT = 6
_QUARTILES_OF_GAPS = 1.908  # their distance, for draws from the standard normal distribution


@dataclass(frozen=True)
class Stretch:
    """The runs from `start` up to `stop`, with no step between them."""

    start: int
    stop: int
    first: float  # the usual time at its start
    last: float  # and at its end
    drift: range = range(0)  # the runs over which it moves from the one to the other

    def usual_at(self, run: int) -> float:
        if not self.drift or run <= self.drift[0]:
            return self.first
        part = min(1.0, (run - self.drift[0]) / (len(self.drift) - 1))
        return float(self.first * (self.last / self.first) ** part)


def stretches(times: Sequence[float]) -> list[Stretch]:
    """Split times, which are above zero and oldest first, at their steps."""
    logs = list(map(math.log, times))
    if len(logs) < 2 * _SHORTEST_LEVEL:
        return [_level(times, 0, len(times))]
    gaps = sorted(map(sub, logs[1:], logs))
    # The gaps' quartiles are as far apart in a drift as on a level, and a step hardly moves them.
    quarter = (len(gaps) + 1) // 4
    least = _LEAST_NOISE * (1 + 10 / len(logs))  # a few runs may agree by chance
    noise = max(least, (gaps[-1 - quarter] - gaps[quarter]) / _QUARTILES_OF_GAPS)
    height = _SPIKE * noise + abs(gaps[len(gaps) // 2])
    if max(gaps[-1], -gaps[0]) > height:
        logs = _without_spikes(logs, height)
    cuts = list(_cuts(logs, 0, len(logs), _price(noise, len(logs))))
    if not cuts:
        return [_level(times, 0, len(times))]
    # The gaps may be small by chance. What the cuts leave unexplained is a second opinion.
    bounds = [0, *cuts, len(logs)]
    error = sum(_squared_error(logs[start:stop]) for start, stop in pairwise(bounds))
    noise = max(noise, math.sqrt(error / (len(logs) - len(cuts) - 1)))
    return _best_stretches(times, logs, bounds, _price(noise, len(logs)))


def _price(noise: float, count: int) -> float:
    """The squared error that a step or a drift must explain."""
    height = _SURE * (1 + 3 / count) * noise  # a short series tells its noise poorly
    return (min(height, _PLAIN_STEP) if count < _FEW_RUNS else height) ** 2


def _level(times: Sequence[float], start: int, stop: int) -> Stretch:
    usual = statistics.median(times[start:stop])
    return Stretch(start, stop, usual, usual)


def _without_spikes(logs: list[float], height: float) -> list[float]:
    """Each value that is far from both of its neighbours takes the nearer one's place."""
    smooth = list(logs)
    for run in [run for run, gap in enumerate(map(sub, logs[1:], logs)) if abs(gap) > height]:
        for one in (run, run + 1):
            start = min(max(one - 1, 0), len(logs) - 3)
            middle = sorted(logs[start : start + 3])[1]
            if abs(logs[one] - middle) > height:
                smooth[one] = middle
    return smooth


def _cuts(logs: list[float], start: int, stop: int, price: float) -> Iterator[int]:
    """In order, the places where the mean shifts. A drift gets several."""
    if stop - start < 2 * _SHORTEST_LEVEL:
        return
    sums = accumulate(_centred(logs[start:stop]))
    scores = list(map(abs, map(mul, sums, _step_weights(stop - start))))
    best = max(scores)
    if best * best > price:
        cut = start + scores.index(best) + 1
        yield from _cuts(logs, start, cut, price)
        yield cut
        yield from _cuts(logs, cut, stop, price)


@functools.cache
def _step_weights(count: int) -> list[float]:
    """What turns a running sum into the root of the error that a cut after it removes."""
    return [
        math.sqrt(count / (left * (count - left)))
        if min(left, count - left) >= _SHORTEST_LEVEL
        else 0.0
        for left in range(1, count)
    ]


def _best_stretches(
    times: Sequence[float], logs: list[float], bounds: list[int], price: float
) -> list[Stretch]:
    """Of all ways to keep some of the cuts, the one with the least error and price together."""
    best: dict[int, tuple[float, list[Stretch]]] = {0: (0.0, [])}  # for the runs before a bound
    for stop in bounds[1:]:
        choices = []
        for start, (cost_before, before) in best.items():
            cost, stretch = _fit(times, logs, start, stop, price)
            choices.append((cost_before + price + cost, [*before, stretch]))
        best[stop] = min(choices, key=lambda choice: choice[0])
    return best[bounds[-1]][1]


def _fit(
    times: Sequence[float], logs: list[float], start: int, stop: int, price: float
) -> tuple[float, Stretch]:
    """The cost and the shape of one stretch: level, or with a drift at its start or its end."""
    part = logs[start:stop]
    error = _squared_error(part)
    if len(part) < _SHORTEST_DRIFT or error <= price:
        return error, _level(times, start, stop)
    early, late = _best_ramp(part), _best_ramp(part[::-1])
    gain = max(early.gain, late.gain)
    if gain <= price:
        return error, _level(times, start, stop)
    if early.gain > late.gain:
        stretch = Stretch(start, stop, early.tip, early.level, range(start, start + early.runs))
    else:
        stretch = Stretch(start, stop, late.level, late.tip, range(stop - late.runs, stop))
    return error - gain + price, stretch


class _Ramp(NamedTuple):
    """A series that goes from its `tip` to a `level` in its first `runs`, and stays there."""

    gain: float  # the squared error that this explains
    runs: int
    tip: float
    level: float


def _best_ramp(logs: list[float]) -> _Ramp:
    # Summing twice multiplies the values with a ramp of each length.
    products = list(accumulate(accumulate(_centred(logs))))
    weights = _ramp_weights(len(logs))
    scores = list(map(abs, map(mul, products, weights)))
    best = max(scores)
    length = scores.index(best) + 1
    slope = products[length - 1] * weights[length - 1] ** 2
    level = (sum(logs) - slope * length * (length + 1) / 2) / len(logs)
    return _Ramp(best * best, length + 1, math.exp(level + slope * length), math.exp(level))


@functools.cache
def _ramp_weights(count: int) -> list[float]:
    """As `_step_weights`, for a ramp over the first 1, 2, 3... runs."""
    weights = []
    for length in range(1, count):
        total = length * (length + 1) / 2
        squares = total * (2 * length + 1) / 3
        is_long_enough = length + 1 >= _SHORTEST_DRIFT
        weights.append((squares - total * total / count) ** -0.5 if is_long_enough else 0.0)
    return weights


def _centred(values: list[float]) -> Iterator[float]:
    return map(sub, values, repeat(sum(values) / len(values)))


def _squared_error(values: list[float]) -> float:
    errors = list(_centred(values))
    return float(sum(map(mul, errors, errors)))
