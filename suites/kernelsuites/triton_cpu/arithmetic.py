"""The interpreter's arithmetic, made right for bfloat16 and fp8: widen, compute, and round."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import triton.language as tl
from triton._C.libtriton import interpreter as native
from triton._C.libtriton import ir
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from kernelsuites.triton_cpu.formats import Array, is_held_as_bits, rounded, values

Operation = Callable[..., Array]

_stock_fma = InterpreterBuilder.create_fma
_stock_atomic = InterpreterBuilder.create_atomic_rmw


def install(patch: pytest.MonkeyPatch) -> None:
    for name, method in vars(_Builder).items():
        if callable(method):
            patch.setattr(InterpreterBuilder, name, method, raising=False)


class _Builder:
    """Methods that take the place of those of Triton's builder."""

    def get_bf16(self, value: float) -> TensorHandle:
        return rounded(np.array([value]), tl.bfloat16)

    def cast_impl(self, source: TensorHandle, target: tl.dtype) -> TensorHandle:
        return rounded(values(source), target.scalar)

    def create_fp_to_fp(self, source: TensorHandle, target: tl.dtype, mode: Any) -> TensorHandle:
        return rounded(values(source), target.scalar, towards_zero=mode == ir.ROUNDING_MODE.RTZ)

    def unary_op(self, x: TensorHandle, operation: Operation) -> TensorHandle:
        return rounded(operation(values(x)), x.dtype.scalar)

    def binary_op(self, a: TensorHandle, b: TensorHandle, operation: Operation) -> TensorHandle:
        if a.data.dtype == bool and operation in (np.add, np.subtract):
            operation = np.bitwise_xor  # one-bit integers wrap
        result = operation(values(a), values(b))
        if result.dtype == bool:  # a comparison, to which Triton would give its operands' dtype
            return TensorHandle(result, tl.int1)
        if is_held_as_bits(a.dtype) or result.itemsize > a.data.itemsize:
            return rounded(result, a.dtype.scalar)
        return TensorHandle(result, a.dtype.scalar)

    def create_minnumf(self, a: TensorHandle, b: TensorHandle) -> TensorHandle:
        return self.binary_op(a, b, np.fmin)

    def create_maxnumf(self, a: TensorHandle, b: TensorHandle) -> TensorHandle:
        return self.binary_op(a, b, np.fmax)

    def create_clampf(
        self, x: TensorHandle, low: TensorHandle, high: TensorHandle, nans: Any
    ) -> TensorHandle:
        if nans == ir.PROPAGATE_NAN.NONE:
            return self.create_minnumf(self.create_maxnumf(x, low), high)
        return rounded(np.clip(values(x), values(low), values(high)), x.dtype.scalar)

    def create_ashr(self, x: TensorHandle, shift: TensorHandle) -> TensorHandle:
        signed = f"i{x.data.itemsize}"
        result = x.data.view(signed) >> shift.data.astype(signed)
        return TensorHandle(result.view(x.data.dtype), x.dtype.scalar)

    def create_fma(self, x: TensorHandle, y: TensorHandle, z: TensorHandle) -> TensorHandle:
        if z.dtype.is_fp64():
            return _stock_fma(self, x, y, z)
        return rounded(values(x).astype(np.float64) * values(y) + values(z), z.dtype.scalar)

    def create_dot(
        self, a: TensorHandle, b: TensorHandle, total: TensorHandle, *_: object
    ) -> TensorHandle:
        dtype = np.promote_types(values(total).dtype, np.float32)  # float64 holds int32 exactly
        product = values(a).astype(dtype, copy=False) @ values(b).astype(dtype, copy=False)
        return rounded(product + values(total), total.dtype.scalar)

    def create_atomic_rmw(
        self, kind: Any, places: TensorHandle, x: TensorHandle, mask: TensorHandle, *rest: Any
    ) -> TensorHandle:
        if kind != ir.ATOMIC_OP.FADD or x.dtype.primitive_bitwidth != 16:
            return _stock_atomic(self, kind, places, x, mask, *rest)
        before = np.zeros(places.data.shape, x.data.dtype)
        waiting = np.broadcast_to(mask.data, places.data.shape).copy()
        while waiting.any():  # lanes with one address take turns
            lanes = np.flatnonzero(waiting)
            turn = np.zeros_like(waiting)
            turn.flat[lanes[np.unique(places.data.flat[lanes], return_index=True)[1]]] = True
            old = native.load(places.data, turn, before, before.dtype)
            total = self.binary_op(TensorHandle(old, x.dtype), x, np.add)
            native.store(places.data, total.data, turn)
            before[turn] = old[turn]
            waiting &= ~turn
        return TensorHandle(before, x.dtype.scalar)
