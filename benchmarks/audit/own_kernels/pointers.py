"""Loads and stores by address, as on a device: nothing checks bounds, and torch sees no write."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def offsets(x: Tensor, strides: Sequence[int] | None = None) -> Tensor:
    """How many elements from `x.data_ptr()` each element lies, by its strides or those given."""
    total = torch.tensor(0)
    for size, stride in zip(x.shape, strides or x.stride(), strict=True):
        total = total[..., None] + torch.arange(size) * stride
    return total


def _cells(x: Tensor, at: Tensor) -> tuple[NDArray[Any], NDArray[Any]]:
    """The memory that `at` spans, as integers since NumPy has no bfloat16, and `at` within it."""
    first, last, size = int(at.min()), int(at.max()), x.element_size()
    span = ctypes.c_char * ((last - first + 1) * size)
    memory = span.from_address(x.data_ptr() + first * size)
    return np.frombuffer(memoryview(memory), f"i{size}"), (at - first).flatten().numpy()


def load(x: Tensor, at: Tensor | None = None) -> Tensor:
    """The elements at these offsets, in float32. By default, those that `x` owns."""
    at = offsets(x) if at is None else at
    cells, index = _cells(x, at)
    return torch.from_numpy(cells[index]).view(x.dtype).view(at.shape).float()


def store(x: Tensor, values: Tensor, at: Tensor | None = None) -> None:
    at = offsets(x) if at is None else at
    if at.numel():
        cells, index = _cells(x, at)
        raw = values.detach().to(x.dtype).contiguous().view(-1).view(torch.uint8)
        cells[index] = raw.numpy().view(cells.dtype)


def stored(values: Tensor, dtype: torch.dtype) -> Tensor:
    """A fresh output that holds `values`."""
    out = torch.empty(values.shape, dtype=dtype)
    store(out, values)
    return out
