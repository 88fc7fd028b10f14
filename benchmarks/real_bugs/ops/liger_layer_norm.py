"""Liger's LayerNorm."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import ROWS, WIDTH
from liger_kernel.ops.layer_norm import LigerLayerNormFunction

from kernelsuites import Draw, kernel_test


def inputs(draw: Draw) -> dict[str, Any]:
    rows, width = draw.size("rows", max=ROWS), draw.size("width", min=2, max=WIDTH)
    return {
        "x": draw.tensor(rows, width),
        "weight": draw.tensor(width),
        "bias": draw.tensor(width),
        "eps": draw.choice("eps", [1e-5, 0.1]),
    }


test_layer_norm = kernel_test(
    lambda x, weight, bias, eps: LigerLayerNormFunction.apply(x, weight, bias, eps),
    lambda x, weight, bias, eps: F.layer_norm(x, weight.shape, weight, bias, eps),
    inputs,
    grad=["x", "weight", "bias"],
)
