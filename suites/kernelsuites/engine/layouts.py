"""The ways in which a tensor can lie in memory. Each gives strides and an offset, in elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

from torch import Tensor

Geometry = tuple[list[int], int]

CONTIGUOUS = "contiguous"
HUGE_STRIDE = "huge-stride"
HUGE_PITCH = "huge-pitch"
FAR_APART = (HUGE_STRIDE, HUGE_PITCH)  # these span gigabytes
INT32_RANGE = 1 << 31


def _dense(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _swapped(shape: Sequence[int], one: int, other: int) -> list[int]:
    """The strides of a dense tensor of which two axes were then swapped."""
    sizes = list(shape)
    sizes[one], sizes[other] = sizes[other], sizes[one]
    strides = _dense(sizes)
    strides[one], strides[other] = strides[other], strides[one]
    return strides


def _as_given(x: Tensor) -> Geometry:
    return list(x.stride()), 0


def _offset(x: Tensor) -> Geometry:
    """One element into its storage, so that it is not aligned."""
    return list(x.stride()), 1


def _pitch(x: Tensor) -> Geometry:
    """The second half of each row, as of a fused projection."""
    return _dense([*x.shape[:-1], 2 * x.shape[-1]]), x.shape[-1]


def _sliced(x: Tensor) -> Geometry:
    """Cut from a tensor that is longer on each axis but the last, as a cache is."""
    return _dense([*(size + 1 for size in x.shape[:-1]), x.shape[-1]]), 0


def _transposed(x: Tensor) -> Geometry:
    return _swapped(x.shape, 0, -1), 0


def _permuted(x: Tensor) -> Geometry:
    """With the two axes before the last swapped, as heads and tokens often are."""
    return (_swapped(x.shape, -2, -3), 0) if x.ndim > 2 else _as_given(x)


def _strided(x: Tensor) -> Geometry:
    """Every second element of longer rows."""
    return [*_dense([*x.shape[:-1], 2 * x.shape[-1] + 8])[:-1], 2], 8


def _expanded(x: Tensor) -> Geometry:
    """One slice, repeated along the first axis that is longer than 1."""
    axis = next((axis for axis, size in enumerate(x.shape) if size > 1), 0)
    strides = _dense(x.shape)
    strides[axis] = 0
    return strides, 0


def _broadcast(x: Tensor) -> Geometry:
    """One value for all elements, as `sum().backward()` hands a kernel."""
    return [0] * x.ndim, 0


def _huge_stride(x: Tensor) -> Geometry:
    """A stride that fits in int32, though the last offset does not. That takes three slices."""
    axis = next((axis for axis, size in enumerate(x.shape[:-1]) if size > 2), None)
    if axis is None:
        return _as_given(x)
    strides = _dense([1 if other == axis else size for other, size in enumerate(x.shape)])
    strides[axis] = _stride_past_int32(x.shape[axis])
    return strides, 0


def _huge_pitch(x: Tensor) -> Geometry:
    """The same with all rows evenly spaced, so that a wrapper can merge their axes with no copy."""
    rows = math.prod(x.shape[:-1])
    if x.ndim < 3 or rows < 3:  # for a matrix, this is huge-stride
        return _as_given(x)
    return _dense([*x.shape[:-1], max(x.shape[-1], _stride_past_int32(rows))]), 0


def _stride_past_int32(slices: int) -> int:
    return 64 * math.ceil(INT32_RANGE / (slices - 1) / 64)  # aligned, like a row


LAYOUTS: dict[str, Callable[[Tensor], Geometry]] = {
    CONTIGUOUS: _as_given,
    "pitch": _pitch,
    "offset": _offset,
    "sliced": _sliced,
    "transposed": _transposed,
    "permuted": _permuted,
    "strided": _strided,
    "expanded": _expanded,
    "broadcast": _broadcast,
    HUGE_STRIDE: _huge_stride,
    HUGE_PITCH: _huge_pitch,
}
REPEATING = ("expanded", "broadcast")  # these can hold only values that repeat


def checked_layouts(names: str | Iterable[str]) -> tuple[str, ...]:
    """Check the layouts that a kernel's author has named."""
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in names:
        if name not in LAYOUTS:
            raise ValueError(f"there is no layout {name!r}. Choose from: {', '.join(LAYOUTS)}.")
    return names


def geometry(x: Tensor, layout: str) -> Geometry:
    return LAYOUTS[layout](x) if x.ndim and x.numel() else _as_given(x)


def changes(x: Tensor, layout: str) -> bool:
    """Tell whether `layout` makes any difference to `x`."""
    return geometry(x, layout) != _as_given(x)


def stored_part(x: Tensor, strides: Sequence[int]) -> Tensor:
    """Return `x` without the repeats that a stride of 0 stands for."""
    return x[tuple(slice(None) if stride else slice(1) for stride in strides)]


def values_in(x: Tensor, layout: str) -> Tensor:
    """Return the values that `x` has once it is in `layout`."""
    if layout not in REPEATING:
        return x
    return stored_part(x, geometry(x, layout)[0]).expand(x.shape).contiguous()
