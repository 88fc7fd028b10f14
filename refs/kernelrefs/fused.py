"""Fused normalisation and gates, and the separate ops that SwiGLU replaces."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from kernelrefs.steps import wide


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    total = x + residual
    inverse_rms = torch.rsqrt(wide(total).square().mean(-1, keepdim=True) + eps)
    return total * inverse_rms.to(x.dtype) * gamma


def silu(x: Tensor) -> Tensor:
    return x * torch.sigmoid(x)


def mul(a: Tensor, b: Tensor) -> Tensor:
    return a * b


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate) * up


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    """Gate with the tanh form of GELU, as textbooks write it. 1 + tanh cancels below zero."""
    inner = math.sqrt(2 / math.pi) * (gate + 0.044715 * gate**3)
    return 0.5 * gate * (1 + torch.tanh(inner)) * up
