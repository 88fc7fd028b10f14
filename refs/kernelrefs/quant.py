"""Quantisation to int8 and fp8, and the product of quantised matrices.

A scale is what a code is multiplied by to give its value. Scales are float32 matrices. The suites
use the keywords that have defaults only to recognise another convention.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import pad

from kernelrefs.steps import summed, wide

_OTHER_FP8 = {
    torch.float8_e4m3fn: torch.float8_e4m3fnuz,
    torch.float8_e4m3fnuz: torch.float8_e4m3fn,
}


def limits(dtype: torch.dtype) -> tuple[float, float]:
    """Return the least and the greatest value of an 8-bit dtype."""
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return info.min, info.max


def quantize_static(
    x: Tensor,
    scale: Tensor,
    *,
    dtype: torch.dtype,
    reciprocal: bool = False,
    other_fp8: bool = False,
    truncate: bool = False,
    largest: float | None = None,
) -> Tensor:
    """Round `x / scale` to the nearest value of `dtype`, and saturate. `scale` is broadcast."""
    stored = _OTHER_FP8.get(dtype, dtype) if other_fp8 else dtype
    ratio = wide(x) * scale if reciprocal else wide(x) / scale
    if not truncate:  # rounding first would carry some ratios up to the next integer
        ratio = ratio.to(x.dtype)
    if largest:
        ratio = ratio.clamp(-largest, largest)
    if not dtype.is_floating_point:
        ratio = ratio.trunc() if truncate else ratio.round()
    return ratio.clamp(*limits(stored)).to(stored).view(dtype)


def quantize_dynamic(
    x: Tensor,
    *,
    dtype: torch.dtype,
    per: str,
    group_size: int | None,
    reciprocal: bool = False,
    truncate: bool = False,
    largest: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Quantise so that the largest magnitude under each scale gets the greatest code.

    `per` is "tensor", "token" or "group". Returns the codes and the scales, which are (1, 1),
    (tokens, 1) or (tokens, groups). The last group of a row may be partial.
    """
    scale = largest_magnitudes(x, per, group_size) / (largest or limits(dtype)[1])
    divisor = scale.where(scale > 0, 1)
    spread = _per_element(divisor, (1, group_size or 1), x.shape)
    codes = quantize_static(x, spread, dtype=dtype, truncate=truncate)
    return codes, 1 / divisor if reciprocal else scale


def largest_magnitudes(x: Tensor, per: str, group_size: int | None) -> Tensor:
    """Find the largest magnitude under each scale of `quantize_dynamic`."""
    size = group_size or x.shape[1]
    peaks = pad(wide(x).abs(), (0, -x.shape[1] % size)).reshape(len(x), -1, size).amax(2)
    return peaks.amax(0, keepdim=True) if per == "tensor" else peaks


def dequantize(codes: Tensor, scale: Tensor, reciprocal: bool, other_fp8: bool) -> Tensor:
    """Return the values of `codes`, in the dtype of `scale`."""
    if other_fp8:
        codes = codes.view(_OTHER_FP8.get(codes.dtype, codes.dtype))
    return codes.to(scale.dtype) * (1 / scale if reciprocal else scale)


def scaled_matmul(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    *,
    bias: Tensor | None,
    block_size: int | None,
    out_dtype: torch.dtype,
    reciprocal: bool = False,
    other_fp8: bool = False,
) -> Tensor:
    """Multiply the values of a, which is (M, K), by the transpose of those of b, which is (N, K).

    Without `block_size`, each matrix has one scale, or one for each row. With it, a has one for
    each group of that many columns in a row, and b has one for each square block.
    """
    size = block_size or 1
    left = dequantize(a, _per_element(a_scale, (1, size), a.shape), reciprocal, other_fp8)
    right = dequantize(b, _per_element(b_scale, (size, size), b.shape), reciprocal, other_fp8)
    is_reference = left.dtype == torch.float64  # the codes are exact, so only scales can tell
    product = summed(left @ right.T, a.shape[1], left.dtype if is_reference else out_dtype)
    return product if bias is None else product + bias


def _per_element(scale: Tensor, block: tuple[int, int], shape: torch.Size) -> Tensor:
    """Repeat each scale over its block. An axis with a single scale is left to broadcast."""
    repeated = scale.repeat_interleave(block[0], 0).repeat_interleave(block[1], 1)
    return repeated[: shape[0], : shape[1]]
