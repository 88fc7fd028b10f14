"""fla's rotary embedding, with each sequence shifted by an offset."""

from __future__ import annotations

from typing import Any

import torch
from benchmarks.real_bugs.ops import BATCH, HEAD_SIZE, HEADS, TOKENS
from fla.modules.rotary import rotary_embedding
from torch import Tensor

from kernelsuites import Draw, kernel_test


def reference(x: Tensor, cos: Tensor, sin: Tensor, seqlen_offsets: Tensor) -> Tensor:
    positions = seqlen_offsets[:, None] + torch.arange(x.shape[1])
    cos, sin = (table[positions.clamp(min=0), None] for table in (cos, sin))
    first, second = x.chunk(2, -1)
    y = torch.cat([first * cos - second * sin, first * sin + second * cos], -1)
    return y * (positions >= 0)[..., None, None]


def inputs(draw: Draw) -> dict[str, Any]:
    batch, tokens = draw.size("batch", max=BATCH), draw.size("tokens", max=TOKENS)
    size = draw.size("head_size", max=HEAD_SIZE, multiple_of=2)
    angles = draw.tensor(2 * tokens, size // 2)
    return {
        "x": draw.tensor(batch, tokens, draw.size("heads", max=HEADS), size),
        "cos": angles.cos(),
        "sin": angles.sin(),
        # A cache shifts a sequence forwards, and padding on the left shifts it back.
        "seqlen_offsets": draw.integers(batch, low=1 - tokens, high=tokens),
    }


test_rotary = kernel_test(rotary_embedding, reference, inputs, grad=["x"])
