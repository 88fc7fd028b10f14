"""AMD's aiter on a GPU. The Triton kernels among these are called as in `aiter_sim`."""

from __future__ import annotations

from collections.abc import Callable

import aiter
import torch
from aiter.jit.core import ENABLE_CK
from aiter.jit.utils.chip_info import get_gfx_runtime
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.backends.aiter_calls import (
    need_contiguous,
    need_half_precision,
    need_same_strides,
    need_the_chips_format,
)
from kernelsuites.backends.aiter_layers import causal_conv1d as causal_conv1d
from kernelsuites.backends.aiter_layers import gated_delta_rule as gated_delta_rule
from kernelsuites.backends.aiter_layers import layer_norm as layer_norm
from kernelsuites.backends.aiter_layers import layer_norm_backward as layer_norm_backward
from kernelsuites.backends.aiter_layers import rms_norm as rms_norm
from kernelsuites.backends.aiter_layers import rms_norm_backward as rms_norm_backward
from kernelsuites.backends.aiter_layers import rope as rope
from kernelsuites.backends.aiter_layers import rope_backward as rope_backward
from kernelsuites.backends.aiter_serving import paged_attention as paged_attention
from kernelsuites.backends.aiter_serving import quantize_dynamic as quantize_dynamic
from kernelsuites.backends.aiter_serving import quantize_static as quantize_static
from kernelsuites.backends.aiter_serving import scaled_matmul as scaled_matmul

DEVICE = "cuda"
KEYLESS_ROWS_UNDEFINED = ["paged_attention"]
_NONCAUSAL_KEYS = 256
_WIDEST_PAIRED_NORM = 8192  # wider rows go to another kernel


def _need_whole_pairs(x: Tensor) -> None:
    """Refuse a row whose last pair would be read from the next row, and written into it."""
    if x.element_size() == 2 and x.shape[-1] % 2:
        raise Unsupported("this kernel moves 16-bit values in pairs, and so overruns an odd width")


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    if x.shape[-1] <= _WIDEST_PAIRED_NORM:
        _need_whole_pairs(x)
    x, residual, gamma = (tensor.contiguous() for tensor in (x, residual, gamma))
    out, total = torch.empty_like(x), torch.empty_like(x)
    aiter.rmsnorm2d_fwd_with_add(out, x, residual, total, gamma, eps)
    return out


def _gated(kernel: Callable[[Tensor, Tensor], None], gate: Tensor, up: Tensor) -> Tensor:
    _need_whole_pairs(gate)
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
    """Refuse the calls that aiter's source says are wrong on gfx1250, or would fault the GPU."""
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
    need_half_precision(q.dtype)
    if get_gfx_runtime() == "gfx1250":
        need_assembly_kernel(q, cu_k, causal, sink)
        if not (causal or ENABLE_CK):
            raise Unsupported("without CK or a mask, this goes to Triton, whose lse is transposed")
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


def write_kv_cache(
    k: Tensor,
    v: Tensor,
    slots: Tensor,
    *,
    k_cache: Tensor,
    v_cache: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
) -> None:
    """Call the HIP kernel. It takes only the first axis's strides, and always reads the scales."""
    if not hasattr(aiter, "reshape_and_cache_flash"):
        raise Unsupported("this release of aiter has no reshape_and_cache_flash")
    need_contiguous(k[0], v[0], k_cache[0], slots)
    need_same_strides(k_cache, v_cache)
    if k_scale is None or v_scale is None:
        kind, scales = "auto", [k.new_ones(1, dtype=torch.float32)] * 2
    else:
        need_the_chips_format(k_cache.dtype)
        kind, scales = "fp8", [k_scale, v_scale]
    aiter.reshape_and_cache_flash(k, v, k_cache, v_cache, slots, kind, *scales)
