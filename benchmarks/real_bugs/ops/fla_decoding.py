"""fla's attention for one new token of each sequence."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from benchmarks.real_bugs.ops import HEAD_SIZE, HEADS, TOKENS, boundaries, sequences
from fla.ops.attn.decoding import attn_decoding_one_step
from torch import Tensor

from kernelsuites import Draw, kernel_test


def reference(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None,
    scale: float | None,
    cu_seqlens: Tensor,
    do_gate_scale: bool,
    sink_bias: Tensor | None,
) -> Tensor:
    scale = scale or q.shape[-1] ** -0.5
    k, v = (x[0].repeat_interleave(q.shape[2] // x.shape[2], 1) for x in (k, v))
    outputs = []
    for query, tokens in zip(q[0], sequences(cu_seqlens), strict=True):
        scores = torch.einsum("hd,thd->th", query.float(), k[tokens].float()) * scale
        if g is not None:
            decays = g[0, tokens].float().cumsum(0)
            scores = scores + (decays[-1] - decays) * (scale if do_gate_scale else 1)
        logits = scores if sink_bias is None else torch.cat([scores, sink_bias[None].float()])
        weights = logits.softmax(0)[: len(scores)].to(v.dtype)
        outputs.append(torch.einsum("th,thd->hd", weights, v[tokens]))
    return torch.stack(outputs)[None]


def inputs(draw: Draw) -> dict[str, Any]:
    tokens, heads = draw.size("tokens", max=TOKENS), draw.size("heads", max=HEADS)
    query_heads = heads * draw.choice("group", [1, 2])
    key_size, value_size = (draw.size(name, max=HEAD_SIZE) for name in ("key_size", "value_size"))
    cu_seqlens = boundaries(draw, tokens)
    is_gated = draw.choice("gated", [False, True])
    return {
        "q": draw.tensor(1, len(cu_seqlens) - 1, query_heads, key_size),
        "k": draw.tensor(1, tokens, heads, key_size),
        "v": draw.tensor(1, tokens, heads, value_size),
        "g": F.logsigmoid(draw.tensor(1, tokens, query_heads)) if is_gated else None,
        "scale": draw.choice("scale", [None, 0.1]),
        "cu_seqlens": cu_seqlens,
        "do_gate_scale": draw.choice("do_gate_scale", [False, True]),
        "sink_bias": draw.tensor(query_heads) if draw.choice("sink", [False, True]) else None,
    }


# The fixed release too ignores the strides of its inputs.
test_decoding = kernel_test(attn_decoding_one_step, reference, inputs, layouts=["contiguous"])
