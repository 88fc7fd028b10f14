"""Lets a caller declare that a kernel rounds more coarsely than its dtypes say."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import torch

from kernelrefs.budget import unit_roundoff

Precision = str | float | torch.dtype

TF32 = "tf32"
_TF32_UNIT = 2.0**-10  # tensor cores may cut the bits off, and not round them
_COARSEST = 2.0**-3  # float8_e5m2's

declared: ContextVar[float] = ContextVar("declared", default=0)


def unit_of(name: Precision) -> float:
    """Return the unit roundoff that a declared precision stands for."""
    if isinstance(name, str) and name.lower() == TF32:
        return _TF32_UNIT
    dtype = getattr(torch, name, None) if isinstance(name, str) else name
    if isinstance(dtype, torch.dtype) and dtype.is_floating_point:
        return unit_roundoff(dtype)
    if isinstance(name, float) and 0 < name <= _COARSEST:
        return name
    raise ValueError(
        f"{name!r} is not a precision. Give 'tf32', a floating-point dtype such as 'bfloat16', "
        "or a unit roundoff of at most 2**-3."
    )


@contextlib.contextmanager
def precision(name: Precision) -> Iterator[None]:
    """Within this block, `assert_close` allows a kernel to round to `name`, such as "tf32"."""
    token = declared.set(unit_of(name))
    try:
        yield
    finally:
        declared.reset(token)
