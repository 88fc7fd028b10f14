"""Loads, stores and products that all the kernels share."""

import triton
import triton.language as tl


@triton.jit
def dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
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
    tl.store(places, x.to(base.dtype.element_ty), inside)
