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
    """Gate with the tanh form of GELU. (1 + tanh y) / 2 is sigmoid(2 y), which does not cancel."""
    x = wide(gate)
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return gate * torch.sigmoid(2 * inner).to(gate.dtype) * up
