"""Tells the code under test that there is a GPU, while torch and the checks see the truth."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

_SEE_THE_TRUTH = (
    *("torch.", "torchvision.", "triton.runtime.", "kernelgrid.", "kernelrefs."),
    *("kernelsuites.engine.", "kernelsuites.slack.", "kernelsuites.triton_cpu."),
)


def posed(real: Callable[..., Any], pose: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that is `real` or `pose`, depending on who calls it.

    If torch believed in the GPU, it would call into a CUDA runtime that is not there.
    """

    @functools.wraps(real)
    def function(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        chosen = real if f"{caller}.".startswith(_SEE_THE_TRUTH) else pose
        return chosen(*args, **kwargs)

    return function
