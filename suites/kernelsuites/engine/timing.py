"""Times a kernel that has been found right."""

from __future__ import annotations

import statistics
import time
from typing import Any

from kernelsuites.engine.cases import Call
from kernelsuites.engine.compare import as_tuple
from kernelsuites.engine.trial import Kernel, Trial

_ENOUGH_SECONDS = 1.0


def measure(trial: Trial, kernel: Kernel) -> dict[str, str]:
    """Measure the median time of one call, launch included, and the rate that follows from it."""
    call = trial.placed(trial.calls[0], kernel.device)
    _time_calls(kernel, call, fewest=1, most=10)  # to warm up
    times, outputs = _time_calls(kernel, call, fewest=3, most=100)
    seconds = statistics.median(times)
    figures = {"microseconds": seconds * 1e6}
    if trial.op.flops:
        figures["tflops"] = trial.op.flops(trial.calls[0]) / seconds / 1e12
    else:
        figures["gb_per_s"] = sum(x.nbytes for x in (*call.tensors, *outputs)) / seconds / 1e9
    return {name: f"{value:.5g}" for name, value in figures.items()}


def _time_calls(
    kernel: Kernel, call: Call, *, fewest: int, most: int
) -> tuple[list[float], tuple[Any, ...]]:
    """Return the seconds that each call took, and the last outputs.

    On a slow device it stops early, once it has made `fewest` calls and taken _ENOUGH_SECONDS.
    """
    times: list[float] = []
    while len(times) < fewest or (len(times) < most and sum(times) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        outputs = as_tuple(call.to(kernel.function))  # kept, or a lazy device would skip it
        kernel.synchronize()
        times.append(time.perf_counter() - start)
    return times, outputs
