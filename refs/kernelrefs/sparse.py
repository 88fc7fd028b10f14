"""Sparse products and block-sparse attention. A sparse matrix is given dense, with zeros."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from kernelrefs.steps import matmul, softmax, wide

_LOG2_E = math.log2(math.e)


def spmm(a: Tensor, b: Tensor) -> Tensor:
    return matmul(a, b)


def bsr_spmm(a: Tensor, b: Tensor, *, block_size: int) -> Tensor:
    """Multiply `a` by `b`. The block size matters only to the kernel."""
    return matmul(a, b)


def screened_spmm(a: Tensor, diag: Tensor, b: Tensor, *, threshold: float) -> Tensor:
    """Multiply by the entries a[i, j] for which |diag[i] diag[j]| is over `threshold`."""
    bound = diag.double().abs().sqrt()
    return matmul(a.where(bound[:, None] * bound > math.sqrt(threshold), 0), b)


def expand_mask(block_mask: Tensor, block_size: int, length: int) -> Tensor:
    """Expand a mask of blocks to one entry for each query and key."""
    block = torch.arange(length, device=block_mask.device) // block_size
    return block_mask[block][:, block]


def block_sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, *, block_size: int, scale: float
) -> Tensor:
    """Attend within the blocks of `block_mask`. A query that sees no key gives zeros."""
    mask = expand_mask(block_mask, block_size, len(q))
    return matmul(softmax(_scores(q, k, mask, scale))[0], v)


def block_sparse_attention_backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    block_mask: Tensor,
    grad_out: Tensor,
    *,
    block_size: int,
    scale: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of q, k and v."""
    mask = expand_mask(block_mask, block_size, len(q))
    queries, keys = taking_part(mask, grad_out)
    dq, dk, dv = (x.new_zeros(x.shape) for x in (q, k, v))
    dq[queries], dk[keys], dv[keys] = _gradients(
        q[queries], k[keys], v[keys], mask[queries][:, keys], grad_out[queries], scale
    )
    return dq, dk, dv


def taking_part(mask: Tensor, grad_out: Tensor) -> tuple[Tensor, Tensor]:
    """Mark the queries that have a gradient, and the keys that they see. Others only cost time."""
    queries = (grad_out != 0).any(1)
    keys = mask[queries].any(0)
    keys[0] = True  # a softmax needs at least one column
    return queries, keys


def _gradients(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, grad_out: Tensor, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    # A library may hold the scale in the inputs' dtype. That one rounding scales all of dq and dk.
    scale = float(torch.tensor(scale, dtype=q.dtype))
    # A softmax in separate steps, whose weights do not quite sum to 1. Gradients feel that.
    scores = _scores(q, k, mask, scale)
    powers = (scores - scores.amax(-1, keepdim=True).nan_to_num(neginf=0)).exp()
    weights = powers / wide(powers).sum(-1, keepdim=True).to(q.dtype).clamp(min=1)
    # From the rounded output, as tiled kernels must, having no whole row of weights at hand.
    delta = wide(grad_out * matmul(weights, v)).sum(-1, keepdim=True).to(q.dtype)
    if q.dtype == torch.float32:  # only there are the weights stored as finely as the scores
        weights = _recomputed(scores, _scores(q * (scale * _LOG2_E), k, mask, 1))
    grad_scores = weights * (matmul(grad_out, v.T) - delta)
    dq = matmul(grad_scores, k) * scale
    dk = matmul(grad_scores.T, q) * scale
    dv = matmul(weights.T, grad_out)
    return dq, dk, dv


def _scores(q: Tensor, k: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (matmul(q, k.T) * scale).where(mask, -torch.inf)


def _recomputed(scores: Tensor, base_2_scores: Tensor) -> Tensor:
    """Work the weights out again as flash attention does: from new scores and the stored lse.

    They differ from the first weights by the scores' rounding. So a row of the scores' gradient
    no longer sums to zero, and the keys' mean leaks into dq.
    """
    lse = scores.logsumexp(-1, keepdim=True).nan_to_num(neginf=0)
    return (base_2_scores - lse * _LOG2_E).exp2()
