"""Liger's GroupNorm."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import BATCH, HEADS, WIDTH
from liger_kernel.ops.group_norm import LigerGroupNormFunction
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(x: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float) -> Any:
    return LigerGroupNormFunction.apply(x, weight, bias, x.shape[1], groups, eps)


def reference(x: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float) -> Tensor:
    return F.group_norm(x, groups, weight, bias, eps)


def inputs(draw: Draw) -> dict[str, Any]:
    batch, groups = draw.size("batch", max=BATCH), draw.size("groups", max=HEADS)
    channels = groups * draw.size("channels_per_group", max=HEADS)
    return {
        "x": draw.tensor(batch, channels, draw.size("length", min=2, max=WIDTH)),
        "weight": draw.tensor(channels),
        "bias": draw.tensor(channels),
        "groups": groups,
        "eps": draw.choice("eps", [1e-5, 0.1]),
    }


test_group_norm = kernel_test(kernel, reference, inputs, grad=["x", "weight", "bias"])
