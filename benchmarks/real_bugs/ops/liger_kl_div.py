"""Liger's KL divergence, which is documented as PyTorch's."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import ROWS, VOCABULARY
from liger_kernel.ops.kl_div import LigerKLDivLossFunction
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(input: Tensor, target: Tensor, reduction: str, log_target: bool) -> Any:
    return LigerKLDivLossFunction.apply(input, target, reduction, log_target)


def inputs(draw: Draw) -> dict[str, Any]:
    shape = draw.size("rows", max=ROWS), draw.size("vocabulary", min=2, max=VOCABULARY)
    log_target = draw.choice("log_target", [False, True])
    predicted, target = draw.tensor(*shape).log_softmax(-1), draw.tensor(*shape).log_softmax(-1)
    return {
        "input": predicted,
        "target": target if log_target else target.exp(),
        "reduction": draw.choice("reduction", ["batchmean", "sum", "mean", "none"]),
        "log_target": log_target,
    }


test_kl_div = kernel_test(kernel, F.kl_div, inputs, grad=["input"])
