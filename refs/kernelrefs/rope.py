"""Rotary position embedding with given tables, and its gradient.

x is (batch, tokens, heads, D). cos and sin are (tokens, R / 2), or (batch, tokens, R / 2), and turn
the first R entries of each head. The suites use `reverse` only to recognise another convention.
"""

from __future__ import annotations

import torch
from torch import Tensor


def rope(
    x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool, reverse: bool = False
) -> Tensor:
    """Turn the pairs (2 i, 2 i + 1) if `interleaved`, and otherwise (i, i + R / 2)."""
    half = cos.shape[-1]
    cos, sin = (table.to(x.dtype).unsqueeze(-2) for table in (cos, -sin if reverse else sin))
    first = slice(0, 2 * half, 2) if interleaved else slice(0, half)
    second = slice(1, 2 * half, 2) if interleaved else slice(half, 2 * half)
    turned = x.clone(memory_format=torch.contiguous_format)
    turned[..., first] = x[..., first] * cos - x[..., second] * sin
    turned[..., second] = x[..., second] * cos + x[..., first] * sin
    return turned


def rope_backward(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    grad_out: Tensor,
    *,
    interleaved: bool,
    reverse: bool = False,
) -> Tensor:
    """Return the gradient of x, which is the upstream gradient turned back."""
    return rope(grad_out, cos, sin, interleaved=interleaved, reverse=not reverse)
