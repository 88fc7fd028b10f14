"""Loads, stores and products that all the kernels share.

The interpreter holds bfloat16 as integers, computes on those, and truncates when it converts. So
there, bfloat16 is only ever moved: `wide` and `narrow` convert it by its bits, and arithmetic is
in float32. kernelsuites.triton_interpreter notices when that is no longer needed.
"""

from typing import Any

import triton
import triton.language as tl

from kernelsuites.backends.triton.launch import IS_INTERPRETED

Block = Any  # a tl.tensor: values or pointers. Triton reads a real class as a type to compile for
INTERPRETED = tl.constexpr(IS_INTERPRETED)


@triton.jit
def wide(x: Block) -> Block:
    if INTERPRETED and x.dtype == tl.bfloat16:
        x = (x.to(tl.uint16, bitcast=True).to(tl.uint32) << 16).to(tl.float32, bitcast=True)
    return x.to(tl.float32)


@triton.jit
def narrow(x: Block, dtype: tl.constexpr) -> Block:
    """From float32, to the nearest even."""
    if INTERPRETED and dtype == tl.bfloat16:
        bits = x.to(tl.uint32, bitcast=True)
        bits = tl.where(x == x, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16, 0x7FC0)
        x = bits.to(tl.uint16).to(tl.bfloat16, bitcast=True)
    return x.to(dtype)


@triton.jit
def dot(a: Block, b: Block) -> Block:
    if INTERPRETED:
        a, b = wide(a), wide(b)
    return tl.dot(a, b, input_precision="ieee")  # NVIDIA's default for float32 is TF32


@triton.jit
def load(
    base: Block, rows: Block, height: Block, stride: Block, columns: Block, width: Block
) -> Block:
    """A tile of a matrix whose rows are `stride` apart, with zeros beyond its edges."""
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    return tl.load(base + rows[:, None] * stride + columns[None, :], inside, 0.0)


@triton.jit
def store(
    base: Block, rows: Block, height: Block, stride: Block, columns: Block, width: Block, x: Block
) -> None:
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    places = base + rows[:, None] * stride + columns[None, :]
    tl.store(places, narrow(x, base.dtype.element_ty), inside)
