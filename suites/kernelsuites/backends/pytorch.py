"""PyTorch's own ops, eagerly, on the CPU. It shares no arithmetic with the references."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from kernelrefs.sparse import expand_mask
from kernelsuites.backends.autograd import backward_of

REPEATABLE = True


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    return functional.rms_norm(x + residual, gamma.shape, gamma, eps)


def silu(x: Tensor) -> Tensor:
    return functional.silu(x)


def mul(a: Tensor, b: Tensor) -> Tensor:
    return torch.mul(a, b)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.gelu(gate, approximate="tanh") * up


def spmm(a: Tensor, b: Tensor) -> Tensor:
    # In float32, since PyTorch has no CSR product in half precision on the CPU.
    return (a.float().to_sparse_csr() @ b.float()).to(a.dtype)


def bsr_spmm(a: Tensor, b: Tensor, *, block_size: int) -> Tensor:
    rows, inner = (-length % block_size for length in a.shape)
    blocks = functional.pad(a.float(), (0, inner, 0, rows)).contiguous()
    padded = functional.pad(b.float(), (0, 0, 0, inner)).contiguous()
    return (blocks.to_sparse_bsr((block_size, block_size)) @ padded)[: len(a)].to(a.dtype)


def screened_spmm(a: Tensor, diag: Tensor, b: Tensor, *, threshold: float) -> Tensor:
    return (a * (torch.outer(diag, diag).abs().sqrt() > math.sqrt(threshold))) @ b


def block_sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, *, block_size: int, scale: float
) -> Tensor:
    mask = expand_mask(block_mask, block_size, len(q))
    return functional.scaled_dot_product_attention(q, k, v, mask, scale=scale)


block_sparse_attention_backward = backward_of(block_sparse_attention)
