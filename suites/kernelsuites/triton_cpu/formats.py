"""bfloat16 and the 8-bit floats. NumPy lacks them, so the interpreter holds their bits."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import triton.language as tl
from numpy.typing import NDArray
from triton.runtime.interpreter import TensorHandle

from kernelsuites.triton_cpu.bookkeeping import numpy_dtype

Array = NDArray[Any]

# Of each 8-bit float: its first code that is not finite, and its code for NaN.
_EIGHT_BITS = {
    "fp8e4nv": (0x7F, 0x7F),
    "fp8e4b15": (0x7F, 0x7F),
    "fp8e5": (0x7C, 0x7F),
    "fp8e4b8": (0x80, 0x80),
    "fp8e5b16": (0x80, 0x80),
}
_SIGN = 0x80
_HELD_AS_BITS = {"bf16", *_EIGHT_BITS}


def is_held_as_bits(dtype: tl.dtype) -> bool:
    return dtype.name in _HELD_AS_BITS


def values(handle: TensorHandle) -> Array:
    """Return the numbers that a handle stands for."""
    data: Array = handle.data
    name = handle.dtype.name
    if name == "bf16":
        return (data.astype(np.uint32) << 16).view(np.float32)
    return _table(name)[data] if name in _EIGHT_BITS else data


def rounded(numbers: Array, dtype: tl.dtype, *, towards_zero: bool = False) -> TensorHandle:
    """Make a handle of these numbers, rounded to the nearest even."""
    if dtype.name == "bf16":
        data = _to_bfloat16(numbers.astype(np.float32), towards_zero)
    elif dtype.name in _EIGHT_BITS:
        data = _to_eight_bits(numbers.astype(np.float32), dtype.name, towards_zero)
    else:
        data = numbers.astype(numpy_dtype(dtype), copy=False)
        if towards_zero:
            data = np.where(abs(data) > abs(numbers), np.nextafter(data, data.dtype.type(0)), data)
    return TensorHandle(data, dtype)


def _to_bfloat16(numbers: Array, towards_zero: bool) -> Array:
    bits = numbers.view(np.uint32)
    if not towards_zero:
        bits = bits + 0x7FFF + ((bits >> 16) & 1)
    return np.where(np.isnan(numbers), 0x7FC0, bits >> 16).astype(np.uint16)


def _to_eight_bits(numbers: Array, name: str, towards_zero: bool) -> Array:
    """What is too large becomes the largest finite value, as in a GPU's conversions."""
    finite, nan = _EIGHT_BITS[name]
    steps, sizes = _table(name)[:finite], abs(numbers)
    if towards_zero:
        codes = np.searchsorted(steps, sizes, side="right") - 1
    else:
        middles = (steps[:-1] + steps[1:]) / 2
        down, up = (np.searchsorted(middles, sizes, side) for side in ("left", "right"))
        codes = np.where(down % 2 == 0, down, up)  # they differ only in a tie
    is_negative = np.signbit(numbers)
    if nan == _SIGN:  # this format has no negative zero
        is_negative &= codes > 0
    codes = np.where(is_negative, codes | _SIGN, codes)
    return np.where(np.isnan(numbers), nan, codes).astype(np.uint8)


@functools.cache
def _table(name: str) -> Array:
    """List the value of each of an 8-bit float's codes."""
    dtype, (finite, nan) = tl.dtype(name), _EIGHT_BITS[name]
    exponents, mantissas = np.divmod(np.arange(_SIGN), 1 << dtype.fp_mantissa_width)
    significands = (exponents > 0) + mantissas / (1 << dtype.fp_mantissa_width)
    sizes = np.ldexp(significands, np.maximum(exponents, 1) - dtype.exponent_bias)
    sizes[finite:] = np.nan
    if name == "fp8e5":
        sizes[finite] = np.inf
    table = np.concatenate([sizes, -sizes]).astype(np.float32)
    table[nan] = np.nan
    return table
