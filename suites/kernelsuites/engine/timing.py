"""Times a kernel that has been found right."""

from __future__ import annotations

import statistics
import time

from kernelsuites.engine.compare import as_tuple
from kernelsuites.engine.trial import Kernel, Trial

# Each stops early on a slow device, once it has taken _ENOUGH_SECONDS and made its fewest calls.
_WARM_UPS, _TIMED_CALLS, _ENOUGH_SECONDS = (1, 10), (3, 100), 1.0


def measure(trial: Trial, kernel: Kernel) -> dict[str, str]:
    """The median time of one call, launch included, and the rate that follows from it."""
    call = trial.placed(trial.calls[0], kernel.device)
    for fewest, most in (_WARM_UPS, _TIMED_CALLS):
        times: list[float] = []
        while len(times) < fewest or (len(times) < most and sum(times) < _ENOUGH_SECONDS):
            start = time.perf_counter()
            outputs = as_tuple(call.to(kernel.function))  # kept, or a lazy device would skip it
            kernel.synchronize()
            times.append(time.perf_counter() - start)
    seconds = statistics.median(times)
    figures = {"microseconds": seconds * 1e6}
    if trial.op.flops:
        figures["tflops"] = trial.op.flops(trial.calls[0]) / seconds / 1e12
    else:
        figures["gb_per_s"] = sum(x.nbytes for x in (*call.tensors, *outputs)) / seconds / 1e9
    return {name: f"{value:.5g}" for name, value in figures.items()}
