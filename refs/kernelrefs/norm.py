"""LayerNorm and RMSNorm over the last axis of (rows, width), and their gradients.

`offset` is added to the weight. `unbiased` divides the variance by width - 1. The suites pass only
RMSNorm's `offset` to a kernel, and use the rest to recognise another convention.
"""

from __future__ import annotations

import torch
from torch import Tensor

from kernelrefs.steps import sum_along, wide


def layer_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    *,
    eps: float,
    offset: float = 0,
    unbiased: bool = False,
) -> Tensor:
    normalised, _ = _normalise(_centred(x), eps, unbiased)
    scaled = _weighted(normalised, weight, offset)
    return scaled if bias is None else scaled + bias


def layer_norm_backward(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    grad_out: Tensor,
    *,
    eps: float,
    offset: float = 0,
    unbiased: bool = False,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Return the gradients of x, weight and bias."""
    normalised, inverse_rms = _normalise(_centred(x), eps, unbiased)
    grad = _weighted(grad_out, weight, offset)
    dx = (_centred(grad) - _part_along(normalised, grad, unbiased)) * inverse_rms
    dweight = None if weight is None else sum_along(grad_out * normalised, 0).to(weight.dtype)
    dbias = None if bias is None else sum_along(grad_out, 0).to(bias.dtype)
    return dx, dweight, dbias


def rms_norm(x: Tensor, weight: Tensor | None, *, eps: float, offset: float) -> Tensor:
    return _weighted(_normalise(x, eps)[0], weight, offset)


def rms_norm_backward(
    x: Tensor, weight: Tensor | None, grad_out: Tensor, *, eps: float, offset: float
) -> tuple[Tensor, Tensor | None]:
    """Return the gradients of x and weight."""
    normalised, inverse_rms = _normalise(x, eps)
    grad = _weighted(grad_out, weight, offset)
    dx = (grad - _part_along(normalised, grad)) * inverse_rms
    return dx, None if weight is None else sum_along(grad_out * normalised, 0).to(weight.dtype)


def _mean(x: Tensor, unbiased: bool = False) -> Tensor:
    """Average each row, in the wide dtype."""
    width = x.shape[-1]
    return sum_along(x, -1)[..., None] / (max(1, width - 1) if unbiased else width)


def _centred(x: Tensor) -> Tensor:
    return x - _mean(x).to(x.dtype)


def _normalise(x: Tensor, eps: float, unbiased: bool = False) -> tuple[Tensor, Tensor]:
    """Return x with rows whose RMS is 1, and what they were multiplied by."""
    inverse_rms = torch.rsqrt(_mean(wide(x).square(), unbiased) + eps).to(x.dtype)
    return x * inverse_rms, inverse_rms


def _weighted(x: Tensor, weight: Tensor | None, offset: float) -> Tensor:
    return x if weight is None else x * (weight + offset)


def _part_along(normalised: Tensor, grad: Tensor, unbiased: bool = False) -> Tensor:
    """Return the part of `grad` that would only rescale a row, which normalising undoes."""
    return normalised * _mean(grad * normalised, unbiased).to(grad.dtype)
