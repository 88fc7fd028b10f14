"""Sparse products and block-sparse attention. A sparse matrix is given dense, with zeros."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from kernelrefs.steps import matmul, softmax, wide


def spmm(a: Tensor, b: Tensor) -> Tensor:
    return matmul(a, b)


def bsr_spmm(a: Tensor, b: Tensor, *, block_size: int) -> Tensor:
    """The block size is the kernel's business: it does not change the product."""
    return matmul(a, b)


def screened_spmm(a: Tensor, diag: Tensor, b: Tensor, *, threshold: float) -> Tensor:
    bound = diag.double().abs().sqrt()
    return matmul(a.where(bound[:, None] * bound > math.sqrt(threshold), 0), b)


def expand_mask(block_mask: Tensor, block_size: int, length: int) -> Tensor:
    """One entry per query and key, from one per block."""
    block = torch.arange(length, device=block_mask.device) // block_size
    return block_mask[block][:, block]


def block_sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, *, block_size: int, scale: float
) -> Tensor:
    """A query that sees no key gives zeros."""
    return matmul(softmax(_scores(q, k, block_mask, block_size, scale))[0], v)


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
    # A softmax in separate steps, whose weights do not quite sum to 1. Gradients feel that.
    scores = _scores(q, k, block_mask, block_size, scale)
    powers = (scores - scores.amax(-1, keepdim=True).nan_to_num(neginf=0)).exp()
    weights = powers / wide(powers).sum(-1, keepdim=True).to(q.dtype).clamp(min=1)
    # From the rounded output, as tiled kernels must, having no whole row of weights at hand.
    delta = wide(grad_out * matmul(weights, v)).sum(-1, keepdim=True).to(q.dtype)
    grad_scores = weights * (matmul(grad_out, v.T) - delta)
    dq, dk = matmul(grad_scores, k) * scale, matmul(grad_scores.T, q) * scale
    return dq, dk, matmul(weights.T, grad_out)


def _scores(q: Tensor, k: Tensor, block_mask: Tensor, block_size: int, scale: float) -> Tensor:
    return (matmul(q, k.T) * scale).where(expand_mask(block_mask, block_size, len(q)), -torch.inf)
