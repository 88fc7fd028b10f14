"""Remembers what Triton works out about types and shapes, which it does anew at every step.

Those answers cost more than a step's arithmetic. They still come from Triton, as do all errors.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import pytest
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime import interpreter

MOST_REMEMBERED = 4096

_stock_numpy_dtype = interpreter._get_np_dtype
_stock_block_init = tl.block_type.__init__
_stock_tensor_init = tl.tensor.__init__
_stock_broadcast = TritonSemantic.broadcast_impl_value

_numpy_dtypes: dict[str, np.dtype[Any]] = {}


def install(patch: pytest.MonkeyPatch) -> None:
    # Each type gets `sizes`: its shape as plain integers.
    sizes = functools.cached_property(lambda block: tuple(block.shape))
    sizes.__set_name__(tl.block_type, "sizes")
    patch.setattr(tl.block_type, "sizes", sizes, raising=False)
    patch.setattr(tl.dtype, "sizes", (), raising=False)

    patch.setattr(interpreter, "_get_np_dtype", numpy_dtype)
    patch.setattr(tl.block_type, "__init__", _init_block)
    patch.setattr(tl.block_type, "with_element_ty", _with_element)
    patch.setattr(tl.block_type, "to_ir", lambda block, builder: block)
    patch.setattr(tl.tensor, "__init__", _init_tensor)
    patch.setattr(TritonSemantic, "broadcast_impl_value", _broadcast)


def numpy_dtype(dtype: tl.dtype) -> np.dtype[Any]:
    """Return the dtype of the arrays that hold values of this type."""
    name = dtype.scalar.name
    if name not in _numpy_dtypes:
        _numpy_dtypes[name] = _stock_numpy_dtype(dtype.scalar)
    return _numpy_dtypes[name]


def block_of(dtype: tl.dtype, sizes: tuple[int, ...]) -> tl.dtype:
    """Return the type of a tensor of these sizes. Without any, it is a scalar."""
    if not sizes:
        return dtype
    block = object.__new__(tl.block_type)
    block.__dict__ = {**_block_attributes(dtype.name, sizes), "element_ty": dtype}
    return block


def _with_element(block: tl.block_type, scalar_ty: tl.dtype) -> tl.dtype:
    return block_of(scalar_ty, block.sizes)


def _init_block(block: tl.block_type, element_ty: tl.dtype, shape: Any) -> None:
    is_plain = isinstance(shape, list | tl.tuple) and {*map(type, shape)} == {int}
    if is_plain and isinstance(element_ty, tl.dtype):
        vars(block).update(_block_attributes(element_ty.name, tuple(shape)), element_ty=element_ty)
    else:
        _stock_block_init(block, element_ty, shape)


@functools.lru_cache(MOST_REMEMBERED)
def _block_attributes(element_name: str, sizes: tuple[int, ...]) -> dict[str, Any]:
    block = object.__new__(tl.block_type)
    _stock_block_init(block, element_name, list(sizes))  # which only prints the element's type
    return {**vars(block), "sizes": sizes}


def _init_tensor(x: tl.tensor, handle: object, type: tl.dtype) -> None:
    x.handle, x.type, x.dtype = handle, type, type.scalar
    x.shape, x.numel = _shape_and_count(type.sizes)


@functools.lru_cache(MOST_REMEMBERED)
def _shape_and_count(sizes: tuple[int, ...]) -> tuple[tl.tuple, tl.constexpr]:
    x = object.__new__(tl.tensor)
    _stock_tensor_init(x, None, block_of(tl.int1, sizes))
    return x.shape, x.numel


def _broadcast(semantic: TritonSemantic, x: tl.tensor, y: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return (x, y) if x.type.sizes == y.type.sizes else _stock_broadcast(semantic, x, y)
