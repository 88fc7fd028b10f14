"""aiter's own Triton kernels, from a source tree, in Triton's interpreter."""

from __future__ import annotations

import torch
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites import triton_cpu
from kernelsuites.backends import aiter_source
from kernelsuites.backends.aiter_calls import (
    need_contiguous,
    need_half_precision,
    need_power_of_two,
    need_the_chips_format,
    triton_op,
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

KEYLESS_ROWS_UNDEFINED = ["varlen_attention", "paged_attention"]
# F(4x4, 3x3) magnifies rounding, as aiter's design note says. The most measured is 13.4.
BUDGET_FACTOR = {("conv2d_k3_winograd", dtype): 16 for dtype in ("float16", "bfloat16")}

_tree = aiter_source.source_tree()
triton_cpu.enable()
aiter_source.import_aiter(_tree)

_CHIP = str(triton_op("utils._triton.arch_info.get_arch")())
if not _CHIP.startswith("gfx"):
    raise LookupError("aiter needs an AMD chip to pose as. Set KERNELGRID_TRITON_CHIP=gfx942.")


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    need_contiguous(x, residual, gamma)  # x's row stride serves for the residual and the sum too
    out, total = x.new_empty(x.shape), x.new_empty(x.shape)
    triton_op("normalization.rmsnorm.rmsnorm2d_fwd_with_add")(out, x, residual, total, gamma, eps)
    return out


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """aiter takes the two as halves of one contiguous tensor."""
    need_contiguous(gate, up)
    out: Tensor = triton_op("activation.fused_silu_mul")(torch.cat([gate, up], -1))
    return out


def conv2d_k1(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _convolved("conv2d", x, weight, bias)


conv2d_k3 = conv2d_k1


def conv2d_k3_winograd(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`conv2d` takes this route only from 512 channels on."""
    if len(x) < 4:
        raise Unsupported("aiter's Winograd needs at least 4 input channels")
    return _convolved("conv2d_winograd_f4x3", x, weight, bias)


def _convolved(entry_point: str, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    need_half_precision(x.dtype)
    need_contiguous(x)
    padding = (weight.shape[-1] // 2,) * 2
    out: Tensor = triton_op(f"conv.conv2d.{entry_point}")(x[None], weight, bias, padding=padding)
    return out[0]


def vae_attention(q: Tensor, k: Tensor, v: Tensor, *, scale: float) -> Tensor:
    one_head = (x[None, :, None] for x in (q, k, v))
    out: Tensor = triton_op("attention.mha.flash_attn_func")(*one_head, softmax_scale=scale)
    return out[0, :, 0]


def varlen_attention(
    *inputs: Tensor, scale: float, causal: bool, sink: Tensor | None
) -> tuple[Tensor, Tensor]:
    *_, cu_q, cu_k = inputs
    need_contiguous(cu_q, cu_k, sink)
    longest = (int(offsets.diff().max()) for offsets in (cu_q, cu_k))
    out, lse = triton_op("attention.mha.flash_attn_varlen_func")(
        *inputs, *longest, softmax_scale=scale, causal=causal, return_lse=True, sink=sink
    )
    return out, lse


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
    """aiter's plain write is in HIP. Its Triton one applies RoPE first, here by an angle of 0."""
    if _CHIP == "gfx1250":
        raise Unsupported("on gfx1250 this kernel is in Gluon, which the interpreter cannot run")
    if k_scale is not None:
        need_the_chips_format(k_cache.dtype)
    elif k_cache.dtype != torch.bfloat16:
        raise Unsupported("this kernel writes caches of bfloat16 and fp8 only")
    need_power_of_two("head size", k.shape[-1])
    need_power_of_two("block size", k_cache.shape[1])
    need_contiguous(slots)
    triton_op("fusions.fused_kv_cache.fused_qk_rope_reshape_and_cache")(
        *(k, k, v, k_cache, v_cache, slots),  # k also stands for the queries, which are not used
        pos=torch.zeros_like(slots),
        cos=k.new_ones(1, k.shape[-1]),
        sin=k.new_zeros(1, k.shape[-1]),
        k_scale=k_scale,
        v_scale=v_scale,
        is_neox=True,
        flash_layout=True,
        output_zeros=False,
    )
