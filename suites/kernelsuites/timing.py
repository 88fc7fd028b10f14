"""Times a kernel that has been found right."""

from __future__ import annotations

import statistics
import time

from kernelsuites.compare import as_tuple
from kernelsuites.trial import Kernel, Trial

_WARM_UPS = 3
_FEWEST_CALLS, _MOST_CALLS, _ENOUGH_SECONDS = 5, 100, 1.0


def measure(trial: Trial, kernel: Kernel) -> dict[str, str]:
    """The median time of one call, launch included, and the rate that follows from it."""
    call = trial.placed(trial.calls[0], kernel.device)
    for _ in range(_WARM_UPS):
        outputs = as_tuple(call.to(kernel.function))
    kernel.synchronize()
    times: list[float] = []
    while len(times) < _FEWEST_CALLS or (len(times) < _MOST_CALLS and sum(times) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        outputs = as_tuple(call.to(kernel.function))  # kept, or a lazy device would skip the work
        kernel.synchronize()
        times.append(time.perf_counter() - start)
    seconds = statistics.median(times)
    figures = {"microseconds": seconds * 1e6}
    if trial.op.flops:
        figures["tflops"] = trial.op.flops(trial.calls[0]) / seconds / 1e12
    else:
        figures["gb_per_s"] = sum(x.nbytes for x in (*call.tensors, *outputs)) / seconds / 1e9
    return {name: f"{value:.5g}" for name, value in figures.items()}
