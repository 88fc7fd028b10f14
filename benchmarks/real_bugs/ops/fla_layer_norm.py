"""fla's LayerNorm and RMSNorm, with a residual."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import ROWS, WIDTH
from fla.modules.layernorm import layer_norm
from torch import Tensor

from kernelsuites import Draw, kernel_test


def reference(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    residual: Tensor | None,
    eps: float,
    prenorm: bool,
    is_rms_norm: bool,
) -> Any:
    total = x.float() if residual is None else x.float() + residual.float()
    y = (F.rms_norm if is_rms_norm else F.layer_norm)(total, x.shape[-1:], eps=eps)
    y = y if weight is None else y * weight
    y = (y if bias is None else y + bias).to(x.dtype)
    return (y, total.to(x.dtype)) if prenorm else y


def inputs(draw: Draw) -> dict[str, Any]:
    rows, width = draw.size("rows", max=ROWS), draw.size("width", min=2, max=WIDTH)
    return {
        "x": draw.tensor(rows, width),
        "weight": draw.tensor(width) if draw.choice("with_weight", [True, False]) else None,
        "bias": draw.tensor(width) if draw.choice("with_bias", [False, True]) else None,
        "residual": draw.tensor(rows, width)
        if draw.choice("with_residual", [False, True])
        else None,
        "eps": draw.choice("eps", [1e-5, 0.1]),
        "prenorm": draw.choice("prenorm", [False, True]),
        "is_rms_norm": draw.choice("is_rms_norm", [False, True]),
    }


test_layer_norm = kernel_test(
    layer_norm, reference, inputs, grad=["x", "weight", "bias", "residual"]
)
