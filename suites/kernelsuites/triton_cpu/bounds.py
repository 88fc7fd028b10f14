"""Checks each load, store and atomic against the argument that its pointer came from.

Arithmetic on a pointer keeps its dtype object. So each argument gets a dtype object of its own,
which bears its extent. A pointer that was made from an integer has none, and is not checked.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from kernelsuites.triton_cpu import settings
from kernelsuites.triton_cpu.extents import Extent
from kernelsuites.triton_cpu.formats import Array
from kernelsuites.triton_cpu.frames import place_in_kernel

Method = Callable[..., Any]


class OutOfBounds(IndexError):
    """A kernel was about to touch memory outside the tensor that it was given."""


def install(patch: pytest.MonkeyPatch) -> None:
    # Each method, with what it does, and the places of its pointers and its mask.
    accesses = {
        "create_masked_load": ("loads", 0, 1),
        "create_masked_store": ("stores to", 0, 2),
        "create_atomic_rmw": ("atomically changes", 1, 3),
        "create_atomic_cas": ("atomically changes", 0, None),
    }
    builder = InterpreterBuilder
    for name, access in accesses.items():
        patch.setattr(builder, name, _checked(getattr(builder, name), *access))
    patch.setattr(builder, "create_bitcast", _keeping_extents(builder.create_bitcast))
    for name in ("create_select", "create_join", "create_cat"):
        patch.setattr(builder, name, _joining_extents(getattr(builder, name)))


def tie(pointer: TensorHandle, name: str, tensor: Any) -> None:
    """Say that `pointer` is the argument `name`, and may reach only this tensor."""
    mode = settings.bounds()
    if mode != "off":
        extent = Extent(name, interpreter._unwrap_tensor(tensor), whole_storage=mode == "storage")
        pointer.dtype = _bearing(pointer.dtype, (extent,))


def _bearing(dtype: tl.pointer_type, extents: tuple[Extent, ...]) -> tl.pointer_type:
    dtype = copy.copy(dtype)
    dtype.extents = extents
    return dtype


def _extents_of(handle: TensorHandle) -> tuple[Extent, ...]:
    return getattr(handle.dtype, "extents", ())


def _keeping_extents(bitcast: Method) -> Method:
    def method(builder: object, source: TensorHandle, target: tl.dtype) -> TensorHandle:
        result = bitcast(builder, source, target)
        if result.dtype.is_ptr():
            result.dtype = _bearing(result.dtype, _extents_of(source))
        return result

    return method


def _joining_extents(mix: Method) -> Method:
    """After `tl.where(c, a, b)`, a pointer may lie in either argument."""

    def method(builder: object, *operands: TensorHandle) -> TensorHandle:
        result = mix(builder, *operands)
        if result.dtype.is_ptr():
            first, second = map(_extents_of, operands[-2:])
            both = tuple(dict.fromkeys(first + second)) if first and second else ()
            result.dtype = _bearing(result.dtype, both)
        return result

    return method


def _checked(access: Method, verb: str, pointers_at: int, mask_at: int | None) -> Method:
    def method(builder: InterpreterBuilder, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        pointers = args[pointers_at]
        if extents := _extents_of(pointers):
            addresses = pointers.data
            if mask_at is not None:
                mask = args[mask_at]  # a bare array, from a block pointer
                mask = mask.data if isinstance(mask, TensorHandle) else mask
                if mask.shape != addresses.shape:
                    mask = np.broadcast_to(mask, addresses.shape)
                addresses = addresses[mask.astype(bool, copy=False)]
            width = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
            strays = functools.reduce(lambda left, x: x.outside(left, width), extents, addresses)
            if strays.size:
                raise OutOfBounds(_complaint(verb, extents, strays, builder.grid_idx))
        return access(builder, *args, **kwargs)

    return method


def _complaint(
    verb: str, extents: tuple[Extent, ...], strays: Array, program: tuple[int, ...]
) -> str:
    _, where = place_in_kernel()
    address, count = int(strays.astype(np.int64).flat[0]), len(np.unique(strays))
    nearest = min(extents, key=lambda extent: abs(address - extent.start))
    return (
        f"{where} {verb} {nearest.describe(address)}. "
        f"That is in program {program}; elements outside in this access: {count}."
    )
