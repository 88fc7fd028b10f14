"""fla's causal attention."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import BATCH, HEAD_SIZE, HEADS, TOKENS
from fla.ops.attn.parallel import parallel_attn
from torch import Tensor

from kernelsuites import Draw, kernel_test


def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(1, 2)


def inputs(draw: Draw) -> dict[str, Any]:
    batch, tokens = draw.size("batch", max=BATCH), draw.size("tokens", max=TOKENS)
    heads, group = draw.size("heads", max=HEADS), draw.choice("group", [1, 2])
    key_size, value_size = (draw.size(name, max=HEAD_SIZE) for name in ("key_size", "value_size"))
    return {
        "q": draw.tensor(batch, tokens, heads * group, key_size),
        "k": draw.tensor(batch, tokens, heads, key_size),
        "v": draw.tensor(batch, tokens, heads, value_size),
    }


test_attention = kernel_test(parallel_attn, reference, inputs, grad=["q", "k", "v"])
