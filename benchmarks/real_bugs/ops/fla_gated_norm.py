"""fla's LayerNorm and RMSNorm with a gate."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from benchmarks.real_bugs.ops import ROWS, WIDTH
from fla.modules.fused_norm_gate import layer_norm_gated, rms_norm_gated
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(is_rms: bool, **arguments: Any) -> Any:
    return (rms_norm_gated if is_rms else layer_norm_gated)(**arguments)


def reference(
    is_rms: bool,
    x: Tensor,
    g: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    activation: str,
    residual: Tensor | None,
    prenorm: bool,
    eps: float,
) -> Any:
    total = x.float() if residual is None else x.float() + residual.float()
    y = (F.rms_norm if is_rms else F.layer_norm)(total, x.shape[-1:], eps=eps)
    y = y if weight is None else y * weight
    y = y if bias is None else y + bias
    y = (y * (F.silu if activation == "swish" else torch.sigmoid)(g.float())).to(x.dtype)
    return (y, total.to(x.dtype)) if prenorm else y


def inputs(draw: Draw) -> dict[str, Any]:
    rows, width = draw.size("rows", max=ROWS), draw.size("width", min=2, max=WIDTH)
    return {
        "is_rms": draw.choice("is_rms", [False, True]),
        "x": draw.tensor(rows, width),
        "g": draw.tensor(rows, width),
        "weight": draw.tensor(width) if draw.choice("with_weight", [True, False]) else None,
        "bias": draw.tensor(width) if draw.choice("with_bias", [False, True]) else None,
        "activation": draw.choice("activation", ["swish", "sigmoid"]),
        "residual": draw.tensor(rows, width)
        if draw.choice("with_residual", [False, True])
        else None,
        "prenorm": draw.choice("prenorm", [False, True]),
        "eps": draw.choice("eps", [1e-5, 0.1]),
    }


test_gated_norm = kernel_test(
    kernel, reference, inputs, grad=["x", "g", "weight", "bias", "residual"]
)
