"""Plain PyTorch references that several kernels share, and descriptions of their inputs."""

from __future__ import annotations

from typing import Any

import torch
from benchmarks.audit.own_kernels.common import Inputs
from torch import Tensor
from torch.nn import functional as F

MATRIX = {"x": "rows width"}
WEIGHTED = {"x": "rows width", "weight": "width"}
WITH_RESIDUAL = {"x": "rows width", "residual": "rows width", "weight": "width"}
GATED = {"gate": "rows width", "up": "rows width"}
LINEAR = {"x": "rows depth", "weight": "width depth"}


def matrix(draw: Any) -> Inputs:
    return {"x": draw.tensor(draw.size("rows", max=64), draw.size("width", max=1024))}


def silu(x: Tensor) -> Tensor:
    return F.silu(x)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


def row_sum(x: Tensor) -> Tensor:
    return x.sum(-1)


def column_sum(x: Tensor) -> Tensor:
    return x.sum(0)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def linear(x: Tensor, weight: Tensor) -> Tensor:
    return x @ weight.T


def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return rms_norm(total, weight), total


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], weight, bias, eps)


def layer_norm_inputs(draw: Any) -> Inputs:
    rows, width = draw.size("rows"), draw.size("width", min=2, max=2048)
    return {
        "x": draw.tensor(rows, width),
        "weight": draw.tensor(width),
        "bias": draw.tensor(width),
        "eps": draw.choice("eps", [1e-5, 1e-3]),
    }


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    left, right = x.chunk(2, -1)
    return torch.cat([left * cos - right * sin, right * cos + left * sin], -1)


def rope_inputs(draw: Any) -> Inputs:
    batch, length = draw.size("batch", max=4), draw.size("length")
    width = draw.size("width", min=2, max=128, multiple_of=2)
    angles = draw.tensor(batch, length, width // 2)
    return {"x": draw.tensor(batch, length, width), "cos": angles.cos(), "sin": angles.sin()}


def row_losses(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits, labels, reduction="none")


def labelled(draw: Any) -> Inputs:
    rows, classes = draw.size("rows"), draw.size("classes", min=2, max=4096)
    return {"logits": draw.tensor(rows, classes), "labels": draw.integers(rows, high=classes)}


def causal_conv(x: Tensor, weight: Tensor) -> Tensor:
    padded = F.pad(x, (weight.shape[-1] - 1, 0))
    return F.conv1d(padded, weight[:, None], groups=len(weight))


def conv_inputs(draw: Any) -> Inputs:
    batch, channels = draw.size("batch", max=4), draw.size("channels", max=32)
    return {
        "x": draw.tensor(batch, channels, draw.size("length", max=256)),
        "weight": draw.tensor(channels, draw.size("taps", min=2, max=4)),
    }


def scores(q: Tensor, k: Tensor, causal: bool) -> Tensor:
    logits: Tensor = q @ k.mT * q.shape[-1] ** -0.5
    if causal:
        future = torch.ones(logits.shape[-2:], dtype=torch.bool).triu(1)
        return logits.masked_fill(future, -torch.inf)
    return logits


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    return scores(q, k, causal).softmax(-1) @ v


def attention_inputs(draw: Any) -> Inputs:
    heads, length = draw.size("heads", max=3), draw.size("length", max=200)
    depth = draw.choice("depth", [16, 64, 128])
    tensors = {name: draw.tensor(1, heads, length, depth) for name in "qkv"}
    return {**tensors, "causal": draw.choice("causal", [False, True])}
