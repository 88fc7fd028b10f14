"""Lets an autotuner work where nothing can be timed: it takes its first configuration."""

from __future__ import annotations

import inspect
from typing import Any

import pytest
from triton.runtime.autotuner import Autotuner

from kernelsuites.triton_cpu import configurations
from kernelsuites.triton_cpu.language import StaticAssertionError

_stock_init = Autotuner.__init__
_stock_run = Autotuner.run


def install(patch: pytest.MonkeyPatch) -> None:
    patch.setattr(Autotuner, "__init__", _init)
    patch.setattr(Autotuner, "run", _run)


def _init(*args: Any, **kwargs: Any) -> None:
    """Drop keys that name no argument. Triton ignored those until 3.9, which refuses them."""
    bound = inspect.signature(_stock_init).bind(*args, **kwargs)
    given = bound.arguments
    given["key"] = [name for name in given["key"] if name in given["arg_names"]]
    _stock_init(*bound.args, **bound.kwargs)


def _run(tuner: Autotuner, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    *earlier, last = configurations.candidates(tuner, args, kwargs)
    for config in earlier:
        try:
            return configurations.run_with(config, _stock_run, tuner, args, kwargs)
        except StaticAssertionError:  # an autotuner passes over what does not compile
            continue
    return configurations.run_with(last, _stock_run, tuner, args, kwargs)
