"""A backend is a plain module with one function per op. This finds the one that serves an op."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Collection, Sequence
from types import ModuleType
from typing import Any

import torch

from kernelgrid import Unsupported
from kernelgrid.model.facts import notebook
from kernelsuites.backends import declarations
from kernelsuites.engine.calls import Kernel
from kernelsuites.engine.layouts import LAYOUTS


def configured() -> list[ModuleType]:
    """Import the backends that the column names, in order."""
    names = list(filter(None, os.environ.get("KERNELGRID_BACKEND", "").split(",")))
    if not names:
        raise LookupError(
            "this suite needs a backend. In matrix.toml, give the environment one, such as "
            'backend = "kernelsuites.backends.pytorch"; under plain pytest, set KERNELGRID_BACKEND.'
        )
    return [importlib.import_module(name) for name in names]


def kernel(op: str, dtype: torch.dtype, overwritable: Collection[int] = ()) -> Kernel:
    """Find the kernel for `op`, and record its backend and device with the running test.

    `overwritable` has the positions of the inputs that it may write, if it is declared in-place.
    """
    backends = configured()
    backend = next((module for module in backends if callable(getattr(module, op, None))), None)
    if backend is None:
        raise Unsupported(f"{', '.join(module.__name__ for module in backends)} has no {op}")
    found = declarations.kernel_of(backend, op, dtype, overwritable)

    facts = notebook().facts.properties
    served = [*filter(None, facts.get("backend", "").split(", ")), backend.__name__]
    notebook().note(backend=", ".join(dict.fromkeys(served)))
    if facts.get("device") != "cpu":  # one op on the CPU is enough to forfeit `device`
        notebook().note(device=getattr(backend, "RUNS_ON", found.device).partition(":")[0])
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
        budget_factor=max(part.budget_factor for part in parts),
    )
    _note_limits(whole)
    return whole


def _note_limits(kernel: Kernel) -> None:
    """Show in the result what the kernel was excused from."""
    if kernel.precision:
        notebook().note(precision=f"{kernel.precision:.3g}")
    if kernel.budget_factor > 1:
        notebook().note(budget_factor=f"{kernel.budget_factor:g}")
    if set(kernel.layouts) != set(LAYOUTS):
        notebook().note(layouts=", ".join(kernel.layouts))
    if kernel.reuses_output:
        notebook().note(reuses_output="true")
    if kernel.inplace:
        notebook().note(inplace="true")
    if kernel.keyless_undefined:
        notebook().note(keyless_rows="undefined")
