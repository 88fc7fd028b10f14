"""The bonus term and output gate of RWKV-7, in fla."""

from __future__ import annotations

from typing import Any

from benchmarks.real_bugs.ops import BATCH, HEAD_SIZE, HEADS, ROWS
from fla.ops.rwkv7.gate_output_correction import gate_output_correction
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(o: Tensor, r: Tensor, k: Tensor, r_k: Tensor, v: Tensor, g: Tensor) -> Any:
    return gate_output_correction(o, r, k, r_k, v, g)


def reference(o: Tensor, r: Tensor, k: Tensor, r_k: Tensor, v: Tensor, g: Tensor) -> Tensor:
    return (o + ((r * k * r_k).sum(-1, keepdim=True) * v).flatten(2)) * g


def inputs(draw: Draw) -> dict[str, Any]:
    batch, tokens = draw.size("batch", max=BATCH), draw.size("tokens", max=ROWS)
    heads, size = draw.size("heads", max=HEADS), draw.size("head_size", max=HEAD_SIZE)
    return {
        **{name: draw.tensor(batch, tokens, heads * size) for name in "og"},
        **{name: draw.tensor(batch, tokens, heads, size) for name in "rkv"},
        "r_k": draw.tensor(heads, size),
    }


test_output_correction = kernel_test(
    kernel, reference, inputs, grad=["o", "r", "k", "r_k", "v", "g"]
)
