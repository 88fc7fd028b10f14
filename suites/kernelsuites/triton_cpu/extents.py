"""Which addresses belong to a tensor."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from kernelsuites.triton_cpu.formats import Array


class Extent:
    def __init__(self, name: str, tensor: Tensor, *, whole_storage: bool) -> None:
        self._name = name
        self._tensor = tensor
        self.start = tensor.data_ptr()
        self._axes: list[tuple[int, int]] = []  # strides and sizes, if it has gaps
        if whole_storage:
            storage = tensor.untyped_storage()
            self._low, self._high = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
            return
        axes = zip(tensor.stride(), tensor.shape, strict=True)
        axes_by_stride = sorted((stride, size) for stride, size in axes if stride and size > 1)
        span, has_gaps, overlaps = 1, False, False
        for stride, size in axes_by_stride:
            has_gaps |= stride > span
            overlaps |= stride < span
            span += stride * (size - 1)
        self._low = self.start
        self._high = self.start + span * tensor.element_size() if tensor.numel() else self.start
        if has_gaps and not overlaps:
            self._axes = axes_by_stride[::-1]

    def outside(self, addresses: Array, width: int) -> Array:
        """Return those addresses at which an access of `width` bytes leaves the tensor."""
        if not addresses.size:
            return addresses
        is_spanned = (
            self._low <= int(addresses.min()) and int(addresses.max()) + width <= self._high
        )
        if is_spanned and not self._axes:
            return addresses[:0]
        signed = addresses.astype(np.int64)
        return addresses[~(self._has(signed) & self._has(signed + (width - 1)))]

    def describe(self, address: int) -> str:
        """Name the element at an address that is outside."""
        tensor = self._tensor
        element = (address - self.start) // tensor.element_size()
        form = f"shape {tuple(tensor.shape)}"
        if not tensor.is_contiguous():
            form += f" and strides {tensor.stride()}"
        if address < self._low:
            where = "before its start"
        elif self._axes and address < self._high:
            where = "in a gap between its elements"
        else:
            where = "past its end"
        return f"element {element} of {self._name}, which is {where}: it has {form}"

    def _has(self, addresses: Array) -> Array:
        inside: Array = (self._low <= addresses) & (addresses < self._high)
        if not self._axes:
            return inside
        rest = (addresses - self.start) // self._tensor.element_size()
        for stride, size in self._axes:
            index, rest = np.divmod(rest, stride)
            inside &= index < size
        return inside & (rest == 0)  # type: ignore[no-any-return]
