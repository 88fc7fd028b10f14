"""A backend is a plain module with one function per op. This finds the one that serves an op."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch

from kernelgrid import Unsupported
from kernelgrid.model.facts import notebook
from kernelsuites.backends import declarations
from kernelsuites.engine.calls import Kernel, wait_for
from kernelsuites.engine.cases import dtype_name
from kernelsuites.engine.layouts import LAYOUTS

_COARSEST_PRECISION = 2.0**-8  # bfloat16's


def configured() -> list[ModuleType]:
    """Import the backends that the column names, in order."""
    names = list(filter(None, os.environ.get("KERNELGRID_BACKEND", "").split(",")))
    if not names:
        raise LookupError(
            "this suite needs a backend. In matrix.toml, give the environment one, such as "
            'backend = "kernelsuites.backends.pytorch"; under plain pytest, set KERNELGRID_BACKEND.'
        )
    return [importlib.import_module(name) for name in names]


def kernel(op: str, dtype: torch.dtype) -> Kernel:
    """Find the kernel for `op`, and record its backend and device with the running test."""
    backends = configured()
    backend = next((module for module in backends if callable(getattr(module, op, None))), None)
    if backend is None:
        raise Unsupported(f"{', '.join(module.__name__ for module in backends)} has no {op}")
    device = str(getattr(backend, "DEVICE", "cpu"))
    precision = getattr(backend, "PRECISION", {}).get((op, dtype_name(dtype)), 0)
    if not 0 <= precision <= _COARSEST_PRECISION:
        raise ValueError(f"PRECISION for {op} is {precision}; it must be at most 2**-8")
    repeatable = getattr(backend, "REPEATABLE", False)

    facts = notebook().facts.properties
    served = [*filter(None, facts.get("backend", "").split(", ")), backend.__name__]
    notebook().note(backend=", ".join(dict.fromkeys(served)))
    if facts.get("device") != "cpu":  # one op on the CPU is enough to forfeit `device`
        notebook().note(device=getattr(backend, "RUNS_ON", device).partition(":")[0])
    if precision:
        notebook().note(precision=f"{precision:.3g}")
    is_repeatable = repeatable if isinstance(repeatable, bool) else op in repeatable
    synchronize = getattr(backend, "synchronize", None) or functools.partial(wait_for, device)
    found = Kernel(
        getattr(backend, op),
        device,
        precision,
        is_repeatable,
        synchronize,
        layouts=declarations.layouts(backend, op),
        reuses_output=declarations.reuses_output(backend, op),
        copies_inputs=hasattr(backend, "RUNS_ON"),
    )
    _note_limits(found)
    return found


def composed(function: Callable[..., Any], parts: Sequence[Kernel]) -> Kernel:
    """Make a kernel of others. It promises no more than they do."""
    whole = Kernel(
        function,
        parts[0].device,
        max(part.precision for part in parts),
        layouts=[name for name in LAYOUTS if all(name in part.layouts for part in parts)],
        reuses_output=any(part.reuses_output for part in parts),
        copies_inputs=any(part.copies_inputs for part in parts),
    )
    _note_limits(whole)
    return whole


def _note_limits(kernel: Kernel) -> None:
    """Show in the result what the kernel was excused from."""
    if set(kernel.layouts) != set(LAYOUTS):
        notebook().note(layouts=", ".join(kernel.layouts))
    if kernel.reuses_output:
        notebook().note(reuses_output="true")
