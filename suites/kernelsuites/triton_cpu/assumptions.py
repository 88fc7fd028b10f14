"""Says which `tl.assume` is false. A compiler may build a wrong kernel on such a promise."""

from __future__ import annotations

import fnmatch
import os

import pytest
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from kernelgrid.model.facts import notebook
from kernelsuites.triton_cpu.frames import place_in_kernel

_EXCUSED = "KERNELGRID_TRITON_EXCUSE_ASSUME"


class FalseAssumption(AssertionError):
    """A kernel has promised the compiler something that does not hold."""


def install(patch: pytest.MonkeyPatch) -> None:
    patch.setattr(InterpreterBuilder, "create_assume", _assume)


def _assume(builder: InterpreterBuilder, condition: TensorHandle) -> None:
    __tracebackhide__ = True
    if condition.data.all():
        return
    name, where = place_in_kernel()
    patterns = os.environ.get(_EXCUSED, "").replace(",", " ").split()
    if not any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns):
        raise FalseAssumption(
            f"{where} has a tl.assume that is false in program {builder.grid_idx}. "
            f"To check its values even so, name the function in {_EXCUSED}."
        )
    notebook().note(false_assumption=where)
