"""Correct passes written out by hand, from which both right and wrong kernels are built."""

from __future__ import annotations

import torch
from benchmarks.audit.own_kernels.common import Gradients
from torch import Tensor
from torch.nn import functional as F


def softmax_backward(dy: Tensor, x: Tensor) -> Gradients:
    y = x.softmax(-1)
    return {"x": y * (dy - (dy * y).sum(-1, keepdim=True))}


def rms_norm_backward(dy: Tensor, x: Tensor, weight: Tensor, eps: float = 1e-6) -> Gradients:
    rstd = (x.square().mean(-1, keepdim=True) + eps).rsqrt()
    unit, scaled = x * rstd, dy * weight
    dx = (scaled - unit * (scaled * unit).mean(-1, keepdim=True)) * rstd
    return {"x": dx, "weight": (dy * unit).sum(0)}


def add_rms_norm_backward(
    dy: Tensor, dtotal: Tensor, x: Tensor, residual: Tensor, weight: Tensor
) -> Gradients:
    inner = rms_norm_backward(dy, x + residual, weight)
    dx = inner["x"] + dtotal
    return {"x": dx, "residual": dx, "weight": inner["weight"]}


def row_losses(logits: Tensor, labels: Tensor) -> Tensor:
    shifted = logits - logits.amax(-1, keepdim=True)
    return shifted.exp().sum(-1).log() - shifted.gather(-1, labels[:, None])[:, 0]


def row_losses_backward(dy: Tensor, logits: Tensor, labels: Tensor) -> Gradients:
    return {"logits": (logits.softmax(-1) - F.one_hot(labels, logits.shape[-1])) * dy[:, None]}


def causal_conv(x: Tensor, weight: Tensor) -> Tensor:
    taps, length = weight.shape[-1], x.shape[-1]
    padded, total = F.pad(x, (taps - 1, 0)), torch.zeros(x.shape)
    for tap in range(taps):
        total = total + padded[..., tap : tap + length] * weight[:, tap, None]
    return total
