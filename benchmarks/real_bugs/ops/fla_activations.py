"""fla's activations that are Triton kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import BATCH, ROWS, WIDTH
from fla.modules import activations
from torch import Tensor

from kernelsuites import Draw, kernel_test

# Each takes a gate and a second tensor, which only SwiGLU uses.
KERNELS: dict[str, Callable[[Tensor, Tensor], Any]] = {
    "swiglu": lambda x, y: activations.swiglu(x, y),
    "sigmoid": lambda x, _: activations.sigmoid(x),
    "logsigmoid": lambda x, _: activations.logsigmoid(x),
    "swish": lambda x, _: activations.swish(x),
}
REFERENCES: dict[str, Callable[[Tensor, Tensor], Any]] = {
    "swiglu": lambda x, y: F.silu(x) * y,
    "sigmoid": lambda x, _: x.sigmoid(),
    "logsigmoid": lambda x, _: F.logsigmoid(x),
    "swish": lambda x, _: F.silu(x),
}


def inputs(draw: Draw) -> dict[str, Any]:
    shape = (
        draw.size("batch", max=BATCH),
        draw.size("rows", max=ROWS),
        draw.size("width", max=WIDTH),
    )
    return {
        "name": draw.choice("name", KERNELS),
        "x": draw.tensor(*shape),
        "y": draw.tensor(*shape),
    }


test_activations = kernel_test(
    lambda name, x, y: KERNELS[name](x, y),
    lambda name, x, y: REFERENCES[name](x, y),
    inputs,
    grad=["x", "y"],
)
