"""Liger's Triton kernels, from release 0.5.3 on, with their gradients."""

from __future__ import annotations

import importlib
import importlib.metadata
import re
from typing import Any

import torch
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites import triton_cpu
from kernelsuites.backends.autograd import gradients_of

DEVICE = "cpu" if triton_cpu.enable_if_interpreted() else "cuda"
INPLACE = ["rope", "rope_backward", "rms_norm_backward", "cross_entropy", "cross_entropy_backward"]

_VERSION = tuple(map(int, re.findall(r"\d+", importlib.metadata.version("liger-kernel"))[:3]))


def _function(module: str, name: str) -> Any:
    """Return an autograd function's `apply`. Those of `ops` need no `transformers`."""
    return getattr(importlib.import_module(f"liger_kernel.ops.{module}"), name).apply


_swiglu = _function("swiglu", "LigerSiLUMulFunction")
_geglu = _function("geglu", "LigerGELUMulFunction")
_layer_norm = _function("layer_norm", "LigerLayerNormFunction")
_rms_norm = _function("rms_norm", "LigerRMSNormFunction")
_rope = _function("rope", "LigerRopeFunction")
_cross_entropy = _function("cross_entropy", "LigerCrossEntropyFunction")


def _require(release: tuple[int, ...], feature: str) -> None:
    if release > _VERSION:
        raise Unsupported(f"{feature} needs Liger {'.'.join(map(str, release))}")


def swiglu(gate: Tensor, up: Tensor) -> Any:
    return _swiglu(gate, up)


def geglu(gate: Tensor, up: Tensor) -> Any:
    return _geglu(gate, up)


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Any:
    _require((0, 6, 1), "the fused add")
    fused = _function("fused_add_rms_norm", "LigerFusedAddRMSNormFunction")
    return fused(x, residual, gamma, eps)[0]


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float) -> Any:
    if weight is None or bias is None:
        raise Unsupported("Liger's LayerNorm takes both a weight and a bias")
    return _layer_norm(x, weight, bias, eps)


def rms_norm(x: Tensor, weight: Tensor | None, *, eps: float, offset: float) -> Any:
    if weight is None:
        _require((0, 6, 5), "RMSNorm without a weight")
    # Liger's own models pair an offset with Gemma's way of rounding.
    return _rms_norm(x, weight, eps, offset, "gemma" if offset else "llama")


def rope(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool) -> Tensor:
    """Liger turns q and k in one launch, so the last head goes as k."""
    if interleaved:
        raise Unsupported("Liger's RoPE has only split halves")
    if 2 * cos.shape[-1] < x.shape[-1]:
        _require((0, 8, 5), "a partial rotation")
    q, k = x.transpose(1, 2).tensor_split([-1], dim=1)
    # As in `transformers`, a table has a batch axis, and holds each angle twice.
    cos, sin = (torch.cat([t, t], -1).reshape(-1, x.shape[1], 2 * t.shape[-1]) for t in (cos, sin))
    return torch.cat(_rope(q, k, cos, sin), 1).transpose(1, 2)


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float | None,
    z_loss: float,
) -> Any:
    options = (ignore_index, z_loss, label_smoothing, reduction, softcap)
    return _cross_entropy(logits, target, None, *options)[0]


layer_norm_backward = gradients_of(layer_norm, 3)
rms_norm_backward = gradients_of(rms_norm, 2)
rope_backward = gradients_of(rope, 1)
cross_entropy_backward = gradients_of(cross_entropy, 1)
