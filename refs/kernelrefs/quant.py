"""Quantisation to int8 and fp8, and the product of quantised matrices.

A scale is what a code is multiplied by to give its value. Scales are float32 matrices.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import pad

from kernelrefs.steps import summed, wide


def limits(dtype: torch.dtype) -> tuple[float, float]:
    """Return the least and the greatest value of an 8-bit dtype."""
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return info.min, info.max


def quantize_static(x: Tensor, scale: Tensor, *, dtype: torch.dtype) -> Tensor:
    """Round `x / scale` to the nearest value of `dtype`, and saturate. `scale` is broadcast."""
    ratio = (wide(x) / scale).to(x.dtype).clamp(*limits(dtype))
    return (ratio if dtype.is_floating_point else ratio.round()).to(dtype)


def quantize_dynamic(
    x: Tensor, *, dtype: torch.dtype, per: str, group_size: int | None
) -> tuple[Tensor, Tensor]:
    """Quantise so that the largest magnitude under each scale gets the greatest code.

    `per` is "tensor", "token" or "group". Returns the codes and the scales, which are (1, 1),
    (tokens, 1) or (tokens, groups). The last group of a row may be partial.
    """
    scale = largest_magnitudes(x, per, group_size) / limits(dtype)[1]
    divisor = per_element(scale.where(scale > 0, 1), (1, group_size or 1), x.shape)
    return quantize_static(x, divisor, dtype=dtype), scale


def largest_magnitudes(x: Tensor, per: str, group_size: int | None) -> Tensor:
    """Find the largest magnitude under each scale of `quantize_dynamic`."""
    size = group_size or x.shape[1]
    peaks = pad(wide(x).abs(), (0, -x.shape[1] % size)).reshape(len(x), -1, size).amax(2)
    return peaks.amax(0, keepdim=True) if per == "tensor" else peaks


def per_element(scale: Tensor, block: tuple[int, int], shape: torch.Size) -> Tensor:
    """Repeat each scale over its block. An axis with a single scale is left to broadcast."""
    repeated = scale.repeat_interleave(block[0], 0).repeat_interleave(block[1], 1)
    return repeated[: shape[0], : shape[1]]


def scaled_matmul(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    *,
    bias: Tensor | None,
    block_size: int | None,
    out_dtype: torch.dtype,
) -> Tensor:
    """Multiply the values of a, which is (M, K), by the transpose of those of b, which is (N, K).

    Without `block_size`, each matrix has one scale, or one for each row. With it, a has one for
    each group of that many columns in a row, and b has one for each square block.
    """
    size = block_size or 1
    left = a.to(a_scale.dtype) * per_element(a_scale, (1, size), a.shape)
    right = b.to(b_scale.dtype) * per_element(b_scale, (size, size), b.shape)
    is_reference = left.dtype == torch.float64  # the codes are exact, so only scales can tell
    product = summed(left @ right.T, a.shape[1], left.dtype if is_reference else out_dtype)
    return product if bias is None else product + bias
