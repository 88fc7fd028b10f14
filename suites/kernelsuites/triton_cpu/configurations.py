"""Chooses an autotuner's configuration, for `kernel_test`. It works on a GPU too."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pytest

from kernelgrid import Unsupported

# Why an autotuner passes over a configuration. Named, since Triton may not be installed.
_DOES_NOT_COMPILE = (
    "OutOfResources",
    "CompileTimeAssertionFailure",
    "PTXASError",
    "StaticAssertionError",
)


@dataclass
class Tuning:
    """What the autotuners did within `choosing`."""

    count: int = 0  # the most configurations that one of them had
    chosen: dict[str, str] = field(default_factory=dict)  # by the kernel's name


@contextlib.contextmanager
def choosing(number: int | None) -> Iterator[Tuning]:
    """Make each autotuner take its configuration `number`, counted round and round from 0.

    With None they choose for themselves, and are only watched.
    """
    tuning = Tuning()
    module = sys.modules.get("triton.runtime.autotuner")
    if module is None:
        yield tuning
        return
    usual_run = module.Autotuner.run

    def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        configs = candidates(tuner, args, kwargs)
        tuning.count = max(tuning.count, len(configs))
        if number is None:
            return usual_run(tuner, *args, **kwargs)
        config = configs[number % len(configs)]
        name, settings = tuner.base_fn.__name__, _described(config, tuner)
        if len(configs) > 1:
            tuning.chosen[name] = settings
        try:
            return run_with(config, usual_run, tuner, args, kwargs)
        except Exception as error:
            if type(error).__name__ in _DOES_NOT_COMPILE:
                raise Unsupported(f"{name} does not compile with {settings}") from error
            raise

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module.Autotuner, "run", run)
        yield tuning


def candidates(tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """List the configurations that are left for this call, once it has pruned them."""
    if len(tuner.configs) == 1:
        return list(tuner.configs)
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    distinct: dict[str, Any] = {}
    for config in tuner.prune_configs(kwargs):
        distinct.setdefault(_described(config, tuner), config)
    return list(distinct.values())


def run_with(
    config: Any, run: Callable[..., Any], tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """With one configuration, an autotuner times nothing and leaves its cache alone."""
    __tracebackhide__ = True
    all_configs, tuner.configs = tuner.configs, [config]
    try:
        return run(tuner, *args, **kwargs)
    finally:
        tuner.configs = all_configs


def _described(config: Any, tuner: Any) -> str:
    """Leave out what an interpreter ignores, such as num_warps, so that twins look alike."""
    settings = config.all_kwargs()
    if sys.modules["triton"].knobs.runtime.interpret:
        settings = {name: value for name, value in settings.items() if name in tuner.arg_names}
    return ", ".join(f"{name}={value}" for name, value in settings.items())
