"""Times a kernel that has been found right."""

from __future__ import annotations

import statistics
import time
from typing import Any

from torch import Tensor

from kernelsuites.engine import trees
from kernelsuites.engine.calls import Call, Kernel

_ENOUGH_SECONDS = 1.0


def measure(kernel: Kernel, call: Call, flops: float | None = None) -> dict[str, str]:
    """Measure the median time of one call, launch included, its spread, and the rate that follows.

    `call` is already on the device. Without `flops`, the rate is that of the bytes moved.
    """
    _time_calls(kernel, call, fewest=1, most=10)  # to warm up
    times, result = _time_calls(kernel, call, fewest=3, most=100)
    lower, seconds, upper = statistics.quantiles(times, n=4, method="inclusive")
    figures = {"microseconds": seconds * 1e6, "microseconds_spread": (upper - lower) * 1e6}
    if flops is None:
        outputs = [x for x in trees.leaves(result).values() if isinstance(x, Tensor)]
        figures["gb_per_s"] = sum(x.nbytes for x in (*call.tensors, *outputs)) / seconds / 1e9
    else:
        figures["tflops"] = flops / seconds / 1e12
    return {name: f"{value:.5g}" for name, value in figures.items()}


def _time_calls(kernel: Kernel, call: Call, *, fewest: int, most: int) -> tuple[list[float], Any]:
    """Return the seconds that each call took, and the last result.

    On a slow device it stops early, once it has made `fewest` calls and taken _ENOUGH_SECONDS.
    """
    times: list[float] = []
    while len(times) < fewest or (len(times) < most and sum(times) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        result = call.to(kernel.function)  # kept, or a lazy device would skip it
        kernel.synchronize()
        times.append(time.perf_counter() - start)
    return times, result
