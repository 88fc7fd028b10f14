"""Liger's RMSNorm."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import ROWS, WIDTH
from liger_kernel.ops.rms_norm import LigerRMSNormFunction
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(
    x: Tensor, weight: Tensor, eps: float, offset: float, casting: str, in_place: bool
) -> Any:
    return LigerRMSNormFunction.apply(x, weight, eps, offset, casting, in_place)


def reference(x: Tensor, weight: Tensor, eps: float, offset: float, **_: Any) -> Tensor:
    return F.rms_norm(x.float(), weight.shape, eps=eps).to(x.dtype) * (offset + weight)


def inputs(draw: Draw) -> dict[str, Any]:
    rows, width = draw.size("rows", max=ROWS), draw.size("width", max=WIDTH)
    return {
        "x": draw.tensor(rows, width),
        "weight": draw.tensor(width),
        "eps": draw.choice("eps", [1e-5, 0.1]),
        "offset": draw.choice("offset", [0.0, 1.0]),
        "casting": draw.choice("casting", ["llama", "gemma", "none"]),
        "in_place": draw.choice("in_place", [True, False]),
    }


test_rms_norm = kernel_test(
    kernel, reference, inputs, grad=["x", "weight"], inplace=["grad_output"]
)
