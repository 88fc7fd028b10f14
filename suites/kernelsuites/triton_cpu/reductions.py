"""Reductions and scans of narrow floats, and quick ones for bits."""

from __future__ import annotations

from typing import Any

import numpy as np
import pytest
import triton.language as tl
from triton.runtime.interpreter import ReduceOps, ScanOps, TensorHandle

from kernelsuites.triton_cpu.formats import is_held_as_bits, rounded, values

_stock_reduce = ReduceOps.apply_impl
_stock_scan = ScanOps.apply_impl
_BITWISE = {"_xor_combine": np.bitwise_xor, "_or_combine": np.bitwise_or}  # tl.sort needs these
_CUMULATIVE = {"_sum_combine": np.add, "_prod_combine": np.multiply}


def install(patch: pytest.MonkeyPatch) -> None:
    patch.setattr(ReduceOps, "apply_impl", _reduce)
    patch.setattr(ScanOps, "apply_impl", _scan)


def _reduce(reducer: ReduceOps, inputs: tuple[tl.tensor, ...]) -> Any:
    name, x = _standard_name(reducer), inputs[0]
    if name in _BITWISE:
        bits = _BITWISE[name].reduce(x.handle.data, reducer.axis, keepdims=reducer.keep_dims)
        return reducer.to_tensor(bits, x.dtype)
    if name == "_sum_combine" and _is_narrow_float(x.dtype):
        return _sum_in_pairs(reducer, x)
    if name and is_held_as_bits(x.dtype):
        return _in_float32(reducer, inputs)
    return _stock_reduce(reducer, inputs)


def _scan(scanner: ScanOps, inputs: tuple[tl.tensor, ...]) -> Any:
    name, x = _standard_name(scanner), inputs[0]
    if name in _CUMULATIVE and _is_narrow_float(x.dtype):
        return [_scan_in_doubling_steps(scanner, _CUMULATIVE[name], x)]
    return _stock_scan(scanner, inputs)


def _is_narrow_float(dtype: tl.dtype) -> bool:
    return bool(dtype.is_floating() and dtype.primitive_bitwidth < 32)


def _standard_name(operation: ReduceOps | ScanOps) -> str:
    """Triton's own functions go to NumPy. A user's is interpreted, and needs no help."""
    function = operation.combine_fn.fn
    return str(function.__name__) if function.__module__ == tl.standard.__name__ else ""


def _sum_in_pairs(reducer: ReduceOps, x: tl.tensor) -> tl.tensor:
    """A GPU adds in the input's dtype, so each level of its tree rounds."""
    numbers, axis = values(x.handle), reducer.axis
    partial = numbers.ravel() if axis is None else np.moveaxis(numbers, axis, 0)
    while len(partial) > 1:  # a block's sizes are powers of two
        partial = values(rounded(partial[0::2] + partial[1::2], x.dtype))
    shape = numbers.sum(axis, keepdims=reducer.keep_dims).shape
    return reducer.to_tensor(rounded(partial, x.dtype).data.reshape(shape), x.dtype)


def _scan_in_doubling_steps(scanner: ScanOps, combine: np.ufunc, x: tl.tensor) -> tl.tensor:
    """As in a warp: each step takes in the element 1, 2, 4 or more places back, and rounds."""
    numbers = values(x.handle).astype(np.float32)
    in_order = np.moveaxis(numbers, scanner.axis, 0)[:: -1 if scanner.reverse else 1]  # a view
    distance = 1
    while distance < len(in_order):
        combined = combine(in_order[:-distance], in_order[distance:])
        in_order[distance:] = values(rounded(combined, x.dtype))
        distance *= 2
    return scanner.to_tensor(rounded(numbers, x.dtype).data, x.dtype)


def _in_float32(reducer: ReduceOps, inputs: tuple[tl.tensor, ...]) -> list[tl.tensor]:
    x = inputs[0]
    wide = tl.tensor(TensorHandle(values(x.handle), tl.float32), x.type.with_element_ty(tl.float32))
    results = _stock_reduce(reducer, (wide, *inputs[1:]))
    first, *others = results if isinstance(results, list | tuple) else [results]
    return [first.to(x.dtype), *others]
