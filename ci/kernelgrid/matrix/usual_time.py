"""What earlier runs say of a kernel's time: what is usual now, and how far it strays by chance."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from kernelgrid.matrix.steps import stretches

FEWEST_RUNS = 3  # so that one run can be outvoted
BEYOND_LUCK = 1.5  # a time that is off by this factor is taken for a change

_RUNS_FOR_LEVEL = 20
_RUNS_FOR_SCATTER = 40
_DEVIATIONS = 3.0
_BEYOND_NOISE = math.log(2)  # such a run is more likely a change that was taken back
_OUTLIER = 7.5  # times the median deviation, which is five standard deviations
_MEDIAN_VARIANCE = math.pi / 2  # as a multiple of the mean's


def usual(times: Sequence[float]) -> tuple[float, int]:
    """The usual time at the end of a series, and from how many runs. No earlier step counts."""
    last = stretches(times)[-1]
    if not last.drift:
        recent = times[last.start :][-_RUNS_FOR_LEVEL:]
    elif last.drift.stop == last.stop:
        return last.last, len(last.drift)
    else:
        recent = times[last.drift[-1] :][-_RUNS_FOR_LEVEL:]
    return statistics.median(recent), len(recent)


def scatter(times: Sequence[float], runs_in_usual: int) -> float:
    """How much slower than usual one more run may be by chance: 0.05 is 5%.

    Steps and drift are no noise, and nor is one outlier. Outliers that recur are.
    """
    errors = [
        math.log(times[run] / stretch.usual_at(run))
        for stretch in stretches(times)
        for run in range(stretch.start, stretch.stop)
    ][-_RUNS_FOR_SCATTER:]
    errors = [error for error in errors if abs(error) < _BEYOND_NOISE] or errors
    bound = _OUTLIER * statistics.median(map(abs, errors))
    squares = [error * error for error in errors if abs(error) <= bound]
    deviation = math.sqrt(sum(squares) / max(1, len(squares) - 1))
    by_deviation = _DEVIATIONS * deviation * math.sqrt(1 + _MEDIAN_VARIANCE / runs_in_usual)
    outliers = [error for error in errors if error > bound]
    by_outliers = max(outliers) + deviation if len(outliers) > 1 else 0.0
    return math.expm1(min(_BEYOND_NOISE, max(by_deviation, by_outliers)))
