"""fla's recurrent gated delta rule."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from benchmarks.real_bugs.ops import BATCH, HEADS, ROWS
from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule
from torch import Tensor

from kernelsuites import Draw, kernel_test


def reference(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None,
    gk: Tensor | None,
    gv: Tensor | None,
    beta: Tensor,
    initial_state: Tensor | None,
    use_qk_l2norm_in_kernel: bool,
    **_: Any,
) -> tuple[Tensor, Tensor]:
    batch, tokens, heads, _size = v.shape
    q, k = (x.float().repeat_interleave(heads // x.shape[2], 2) for x in (q, k))
    if use_qk_l2norm_in_kernel:
        q, k = (x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for x in (q, k))
    state = q.new_zeros(batch, heads, k.shape[-1], v.shape[-1])
    state = state if initial_state is None else initial_state
    outputs = []
    for t in range(tokens):
        state = state if g is None else state * g[:, t, :, None, None].float().exp()
        state = state if gk is None else state * gk[:, t, :, :, None].float().exp()
        state = state if gv is None else state * gv[:, t, :, None, :].float().exp()
        surprise = v[:, t] - (state * k[:, t, :, :, None]).sum(-2)
        state = state + k[:, t, :, :, None] * (beta[:, t, :, None] * surprise)[:, :, None]
        outputs.append((state * q[:, t, :, :, None]).sum(-2) * k.shape[-1] ** -0.5)
    return torch.stack(outputs, 1).to(v.dtype), state


def inputs(draw: Draw) -> dict[str, Any]:
    batch, tokens = draw.size("batch", max=BATCH), draw.size("tokens", max=ROWS)
    heads = draw.size("heads", max=HEADS)
    value_heads = heads * draw.choice("group", [1, 2])
    # At other sizes, the fixed release too reads past the end of gk and gv.
    key_size, value_size = (draw.choice(name, [16, 64, 128]) for name in ("key_size", "value_size"))

    def decay(name: str, *size: int) -> Tensor | None:
        is_given = draw.choice(f"with_{name}", [False, True])
        return F.logsigmoid(draw.tensor(batch, tokens, value_heads, *size)) if is_given else None

    state = draw.tensor(batch, value_heads, key_size, value_size, dtype=torch.float32)
    return {
        "q": draw.tensor(batch, tokens, heads, key_size),
        "k": F.normalize(draw.tensor(batch, tokens, heads, key_size), dim=-1),
        "v": draw.tensor(batch, tokens, value_heads, value_size),
        "g": decay("g"),
        "gk": decay("gk", key_size),
        "gv": decay("gv", value_size),
        "beta": draw.tensor(batch, tokens, value_heads).sigmoid(),
        "initial_state": state if draw.choice("with_state", [False, True]) else None,
        "use_qk_l2norm_in_kernel": draw.choice("l2norm", [False, True]),
        "output_final_state": True,
    }


test_delta_rule = kernel_test(fused_recurrent_gated_delta_rule, reference, inputs)
