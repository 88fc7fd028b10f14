"""What the adapters of aiter's Triton kernels share: finding a kernel, and its preconditions.

The adapters copy no input to suit a kernel, since the suites would then check the copy's layout.
"""

from __future__ import annotations

import importlib
from typing import Any

import torch
from torch import Tensor

from kernelgrid import Unsupported


def triton_op(path: str) -> Any:
    """Import a name below `aiter.ops.triton`. That is done late, so a fault costs only its rows."""
    module, _, name = f"aiter.ops.triton.{path}".rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}.") or error.name == "aiter":
            raise
        raise Unsupported(f"this release of aiter has no {module}") from None


def need_half_precision(dtype: torch.dtype) -> None:
    if dtype == torch.float32:
        raise Unsupported("aiter has this op in float16 and bfloat16 only")


def need_the_chips_format(dtype: torch.dtype) -> None:
    """Refuse the kind of fp8 that this chip does not have."""
    if dtype.is_floating_point and dtype != (own := triton_op("utils.types.e4m3_dtype")):
        raise Unsupported(f"on this chip, aiter's fp8 is {own}")


def need_dense_rows(*tensors: Tensor | None) -> None:
    if any(x is not None and x.shape[-1] > 1 and x.stride(-1) != 1 for x in tensors):
        raise Unsupported("this kernel takes no stride for the last axis")


def need_contiguous(*tensors: Tensor | None) -> None:
    if any(x is not None and not x.is_contiguous() for x in tensors):
        raise Unsupported("this kernel takes no strides for one of these tensors")


def need_same_strides(one: Tensor, other: Tensor) -> None:
    if one.stride() != other.stride():
        raise Unsupported("this kernel takes one set of strides for two of its inputs")


def need_power_of_two(name: str, size: int) -> None:
    if size & (size - 1):
        raise Unsupported(f"this kernel needs a {name} that is a power of two")
