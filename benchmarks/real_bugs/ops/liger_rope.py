"""Liger's RoPE, which stands in for that of transformers, and works in place."""

from __future__ import annotations

from typing import Any

import torch
from benchmarks.real_bugs.ops import BATCH, HEAD_SIZE, HEADS, ROWS
from liger_kernel.ops.rope import LigerRopeFunction
from torch import Tensor

from kernelsuites import Draw, kernel_test


def reference(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    def rotated(x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return x * cos[:, None] + torch.cat([-second, first], -1) * sin[:, None]

    return rotated(q), rotated(k)


def inputs(draw: Draw) -> dict[str, Any]:
    # With one token, the fixed release too takes a wrong stride.
    batch, tokens = draw.size("batch", max=BATCH), draw.size("tokens", min=2, max=ROWS)
    size = draw.size("head_size", max=HEAD_SIZE, multiple_of=2)
    angles = draw.tensor(batch, tokens, size // 2).repeat(1, 1, 2)
    return {
        "q": draw.tensor(batch, draw.size("query_heads", max=HEADS), tokens, size),
        "k": draw.tensor(batch, draw.size("key_heads", max=HEADS), tokens, size),
        "cos": angles.cos(),
        "sin": angles.sin(),
    }


test_rope = kernel_test(
    lambda q, k, cos, sin: LigerRopeFunction.apply(q, k, cos, sin),
    reference,
    inputs,
    grad=["q", "k"],
    inplace=["q", "k", "grad_output"],
)
