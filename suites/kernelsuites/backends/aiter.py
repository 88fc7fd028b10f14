"""AMD's aiter: add + RMSNorm, the gates, packed attention, and the recurrent delta rule."""

from __future__ import annotations

from collections.abc import Callable

import aiter
import torch
from aiter.jit.utils.chip_info import get_gfx_runtime
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.backends.recurrent import both_conventions

DEVICE = "cuda"
_NONCAUSAL_KEYS = 256


def _need_half_precision(x: Tensor) -> None:
    if x.dtype == torch.float32:
        raise Unsupported("aiter has this op in float16 and bfloat16 only")


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    _need_half_precision(x)
    x, residual, gamma = (tensor.contiguous() for tensor in (x, residual, gamma))
    out, total = torch.empty_like(x), torch.empty_like(x)
    aiter.rmsnorm2d_fwd_with_add(out, x, residual, total, gamma, eps)
    return out


def _gated(kernel: Callable[[Tensor, Tensor], None], gate: Tensor, up: Tensor) -> Tensor:
    out = gate.new_empty(gate.shape)
    kernel(out, torch.cat([gate, up], -1).contiguous())
    return out


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return _gated(aiter.silu_and_mul, gate, up)


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return _gated(aiter.gelu_tanh_and_mul, gate, up)


def need_assembly_kernel(
    q: Tensor, cu_seqlens_k: Tensor, causal: bool, sink: Tensor | None
) -> None:
    """Refuses every call that gfx1250's kernels would get wrong, or that would fault the GPU."""
    if get_gfx_runtime() != "gfx1250":
        raise Unsupported("these assembly kernels are for gfx1250")
    if q.dtype != torch.bfloat16:
        raise Unsupported("gfx1250's attention is bfloat16 only")
    if (q.shape[-1], sink is not None) not in ((64, True), (128, False)):
        raise Unsupported("on gfx1250, head size 64 always reads a sink, and 128 drops it")
    if not causal and any(n == 0 or n % _NONCAUSAL_KEYS for n in cu_seqlens_k.diff().tolist()):
        raise Unsupported(f"without a mask, gfx1250 needs multiples of {_NONCAUSAL_KEYS} keys")


def varlen_attention(
    *inputs: Tensor, scale: float, causal: bool, sink: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Call the public entry point, whose lse is documented as (heads, tokens)."""
    q, k, v, cu_q, cu_k = (x.contiguous() for x in inputs)
    _need_half_precision(q)
    if get_gfx_runtime() == "gfx1250":
        need_assembly_kernel(q, cu_k, causal, sink)
    longest = (int(offsets.diff().max()) for offsets in (cu_q, cu_k))
    out, lse = aiter.flash_attn_varlen_func(
        *(q, k, v, cu_q, cu_k, *longest),
        softmax_scale=scale,
        causal=causal,
        return_lse=True,
        sink_ptr=None if sink is None else sink.contiguous(),
    )
    return out, lse.T


def varlen_attention_asm(
    *inputs: Tensor, scale: float, causal: bool, sink: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Call the assembly kernels directly. Their lse is (tokens, heads, 1)."""
    q, _, _, cu_q, cu_k = inputs
    need_assembly_kernel(q, cu_k, causal, sink)
    sink = None if sink is None else sink.contiguous()
    longest = int(cu_q.diff().max())
    out, lse = aiter.fmha_fwd_with_sink_varlen_asm(*inputs, longest, scale, causal, True, sink=sink)
    return out, lse.squeeze(-1)


def gated_delta_rule(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
    # Late, so that a Triton that breaks this module costs only this row.
    from aiter.ops.triton.gated_delta_net.gated_delta_rule import fused_recurrent_gated_delta_rule

    return both_conventions(fused_recurrent_gated_delta_rule)(*inputs, decay_first=decay_first)
