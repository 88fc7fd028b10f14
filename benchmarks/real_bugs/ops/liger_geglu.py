"""Liger's GeGLU, whose backward pass overwrites its inputs."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import ROWS, WIDTH
from liger_kernel.ops.geglu import LigerGELUMulFunction

from kernelsuites import Draw, kernel_test


def inputs(draw: Draw) -> dict[str, Any]:
    shape = draw.size("rows", max=ROWS), draw.size("width", max=WIDTH)
    return {"a": draw.tensor(*shape), "b": draw.tensor(*shape)}


test_geglu = kernel_test(
    lambda a, b: LigerGELUMulFunction.apply(a, b),
    lambda a, b: F.gelu(a, approximate="tanh") * b,
    inputs,
    grad=["a", "b"],
    inplace=["a", "b"],
)
