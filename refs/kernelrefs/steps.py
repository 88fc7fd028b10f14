"""The steps that accumulate, spelt out so that they round alike on every machine."""

from __future__ import annotations

import math

import torch
from torch import Tensor

# The most elements of an intermediate that a reference holds at once: 32 MB in float64.
BLOCK_ELEMENTS = 1 << 22


def wide(x: Tensor) -> Tensor:
    """Convert to the dtype that sums are taken in: float32, unless `x` is float64."""
    return x if x.dtype == torch.float64 else x.float()


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Multiply in the wide dtype, and round as `summed` does."""
    return summed(wide(a) @ wide(b), a.shape[-1], a.dtype)


def add_product(total: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """`total += a @ b`, for stacks of matrices. Only float64 may skip rounding the product."""
    if total.dtype != torch.float64 or not total.is_contiguous():
        return total.add_(matmul(a, b))
    total.flatten(0, -3).baddbmm_(a.flatten(0, -3), b.flatten(0, -3))
    return total


def sum_along(x: Tensor, axis: int) -> Tensor:
    """Sum in the wide dtype. A float32 input loses the bits that `summed` takes."""
    total = wide(x).sum(axis)
    return summed(total, x.shape[axis], x.dtype) if x.dtype == torch.float32 else total


def summed(total: Tensor, terms: int, dtype: torch.dtype) -> Tensor:
    """Round a sum of `terms` terms to `dtype`.

    In float32, its error depends on the order of the terms, and this machine's may be a lucky
    one. So it loses the bits that adding them one by one would: half of log2(terms).
    """
    if dtype != torch.float32 or terms < 2:
        return total.to(dtype)
    step = 1 << math.ceil(math.log2(terms) / 2)
    coarse = ((total.view(torch.int32) + step // 2) & -step).view(torch.float32)
    return coarse.where(total.isfinite(), total)


def softmax(scores: Tensor, sink: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Weights and log-sum-exp along the last axis. A row that is all -inf gets zero weights."""
    logits = wide(scores)
    lse = torch.logsumexp(logits, -1)
    if sink is not None:
        lse = torch.logaddexp(lse, sink.to(lse.dtype))
    weights = (logits - lse.masked_fill(lse == -torch.inf, 0)[..., None]).exp_()
    return weights.to(scores.dtype), lse


def blocks(length: int, elements_each: int, most: int | None = None) -> list[slice]:
    """Cut `length` items into runs of at most `most` elements, or else of BLOCK_ELEMENTS."""
    step = max(1, (most or BLOCK_ELEMENTS) // max(1, elements_each))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
