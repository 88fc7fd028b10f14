"""Takes a kernel's commonest steps straight to NumPy, past a dozen of Triton's layers.

A shortcut serves only the dtypes whose rules are simple, and the same in every version. For all
else it returns None, and Triton takes the step or raises its error.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import NoneType
from typing import Any

import numpy as np
import pytest
import triton.language as tl
from triton.runtime.interpreter import TensorHandle, interpreter_builder

from kernelsuites.triton_cpu.bookkeeping import MOST_REMEMBERED, block_of, numpy_dtype

Sizes = tuple[int, ...]
Shortcut = Callable[[Any, Any], "tl.tensor | None"]


def _promotions(*dtypes: tl.dtype) -> dict[tuple[str, str], tl.dtype]:
    """Map each pair of these dtypes' names to the later of the two."""
    return {(a.name, b.name): max(a, b, key=dtypes.index) for a in dtypes for b in dtypes}


_NUMBERS = _promotions(tl.int32, tl.int64, tl.float32)
_QUOTIENTS = dict.fromkeys(_NUMBERS, tl.float32)
_BITS = _promotions(tl.int32, tl.int64) | _promotions(tl.int1)

_OPERATORS = {
    "add": (np.add, _NUMBERS),
    "sub": (np.subtract, _NUMBERS),
    "mul": (np.multiply, _NUMBERS),
    "truediv": (np.divide, _QUOTIENTS),
    "and": (np.bitwise_and, _BITS),
    "or": (np.bitwise_or, _BITS),
}
_COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}


def install(patch: pytest.MonkeyPatch) -> None:
    if interpreter_builder.options.sanitize_overflow:  # Triton's debug mode checks each step
        return

    def add(name: str, shortcut: Shortcut) -> None:
        patch.setattr(tl.tensor, name, _trying_first(shortcut, getattr(tl.tensor, name)))

    for name, (operation, promotions) in _OPERATORS.items():
        add(f"__{name}__", functools.partial(_binary, operation, promotions, None))
        add(f"__r{name}__", functools.partial(_reflected, operation, promotions))
    for name, operation in _COMPARISONS.items():
        add(f"__{name}__", functools.partial(_binary, operation, _NUMBERS, tl.int1))
    add("__add__", _moved_pointer)
    add("__getitem__", _with_new_axes)


def _trying_first(shortcut: Shortcut, stock: Callable[..., Any]) -> Callable[..., Any]:
    def method(x: tl.tensor, other: Any, _semantic: object = None) -> Any:
        result = shortcut(x, other)
        return stock(x, other) if result is None else result

    return method


def _binary(
    operation: np.ufunc,
    promotions: dict[tuple[str, str], tl.dtype],
    result_dtype: tl.dtype | None,
    x: tl.tensor,
    other: Any,
) -> tl.tensor | None:
    y = other if type(other) is tl.tensor else _constant(other)
    if y is None or (common := promotions.get((x.dtype.name, y.dtype.name))) is None:
        return None
    if (sizes := _broadcast(x.type.sizes, y.type.sizes)) is None:
        return None
    dtype, held_as = result_dtype or common, numpy_dtype(common)
    result_type = block_of(dtype, sizes)
    a, b = x.handle.data.astype(held_as, copy=False), y.handle.data.astype(held_as, copy=False)
    return tl.tensor(TensorHandle(operation(a, b), dtype), result_type)


def _reflected(
    operation: np.ufunc, promotions: dict[tuple[str, str], tl.dtype], x: tl.tensor, other: Any
) -> tl.tensor | None:
    first = _constant(other)
    return None if first is None else _binary(operation, promotions, None, first, x)


def _moved_pointer(pointer: tl.tensor, other: Any) -> tl.tensor | None:
    if type(pointer.dtype) is not tl.pointer_type:
        return None
    offset = other if type(other) is tl.tensor else _constant(other)
    if offset is None or offset.dtype.name not in ("int32", "int64"):
        return None
    if (sizes := _broadcast(pointer.type.sizes, offset.type.sizes)) is None:
        return None
    result_type = block_of(pointer.dtype, sizes)
    return tl.tensor(interpreter_builder.create_addptr(pointer.handle, offset.handle), result_type)


def _with_new_axes(x: tl.tensor, index: Any) -> tl.tensor | None:
    """`x[:, None]` and `x[None, :]`."""
    kinds = tuple(map(type, index)) if type(index) is tuple else ()
    if len(x.type.sizes) != 1 or kinds not in ((slice, NoneType), (NoneType, slice)):
        return None
    whole = index[0] or index[1]
    if not (whole.start is whole.stop is whole.step is None):
        return None
    data = x.handle.data[index]
    return tl.tensor(TensorHandle(data, x.handle.dtype), block_of(x.dtype, data.shape))


def _constant(value: Any) -> tl.tensor | None:
    number = value.value if type(value) is tl.constexpr else value
    return _scalar(number) if type(number) in (int, float) else None


@functools.lru_cache(MOST_REMEMBERED, typed=True)
def _scalar(number: float) -> tl.tensor | None:
    """Make a scalar of a number that fits 32 bits. Triton has further rules for the others."""
    if type(number) is int and -(2**31) <= number < 2**31:
        return tl.tensor(interpreter_builder.get_int32(number), tl.int32)
    if type(number) is float and 1e-37 < abs(number) < 1e38:
        return tl.tensor(interpreter_builder.get_fp32(number), tl.float32)
    return None


@functools.lru_cache(MOST_REMEMBERED)
def _broadcast(a: Sizes, b: Sizes) -> Sizes | None:
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        return None
