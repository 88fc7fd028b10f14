"""Loads, stores and products that all the kernels share.

The interpreter holds bfloat16 as integers, computes on those, and truncates when it converts. So
there, bfloat16 is only ever moved: `wide` and `narrow` convert it by its bits, and arithmetic is
in float32. kernelsuites.triton_interpreter notices when that is no longer needed.
"""

import triton
import triton.language as tl

from kernelsuites.backends.triton.launch import IS_INTERPRETED

INTERPRETED = tl.constexpr(IS_INTERPRETED)


@triton.jit
def wide(x: tl.tensor) -> tl.tensor:
    if INTERPRETED and x.dtype == tl.bfloat16:
        x = (x.to(tl.uint16, bitcast=True).to(tl.uint32) << 16).to(tl.float32, bitcast=True)
    return x.to(tl.float32)


@triton.jit
def narrow(x: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """From float32, to the nearest even."""
    if INTERPRETED and dtype == tl.bfloat16:
        bits = x.to(tl.uint32, bitcast=True)
        bits = tl.where(x == x, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16, 0x7FC0)
        x = bits.to(tl.uint16).to(tl.bfloat16, bitcast=True)
    return x.to(dtype)


@triton.jit
def dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    if INTERPRETED:
        a, b = wide(a), wide(b)
    return tl.dot(a, b, input_precision="ieee")  # NVIDIA's default for float32 is TF32


@triton.jit
def load(
    base: tl.tensor,
    rows: tl.tensor,
    height: tl.tensor,
    stride: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
) -> tl.tensor:
    """A tile of a matrix whose rows are `stride` apart, with zeros beyond its edges."""
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    return tl.load(base + rows[:, None] * stride + columns[None, :], inside, 0.0)


@triton.jit
def store(
    base: tl.tensor,
    rows: tl.tensor,
    height: tl.tensor,
    stride: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
    x: tl.tensor,
) -> None:
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    places = base + rows[:, None] * stride + columns[None, :]
    tl.store(places, narrow(x, base.dtype.element_ty), inside)
