"""aiter's Triton kernels for quantisation, the scaled matmul and paged attention."""

from __future__ import annotations

import torch
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.backends.aiter_calls import (
    need_contiguous,
    need_dense_rows,
    need_half_precision,
    need_power_of_two,
    need_same_strides,
    need_the_chips_format,
    triton_op,
)


def quantize_static(x: Tensor, scale: Tensor, *, dtype: torch.dtype) -> Tensor:
    need_the_chips_format(dtype)
    if scale.numel() > 1:
        raise Unsupported("aiter's static quantisation has one scale for the tensor")
    codes = _codes_for(x, dtype)
    triton_op("quant.quant.static_per_tensor_quant_fp8_i8")(codes, x, scale)
    return codes


def quantize_dynamic(
    x: Tensor, *, dtype: torch.dtype, per: str, group_size: int | None
) -> tuple[Tensor, Tensor]:
    need_the_chips_format(dtype)
    if per == "group":
        if not dtype.is_floating_point:
            raise Unsupported("aiter's Triton kernel for groups makes fp8 only")
        kernel = triton_op("quant.fused_fp8_quant.fused_flatten_fp8_group_quant")
        codes, scale = kernel(x[:, None], group_size, dtype)
        return codes, scale
    codes = _codes_for(x, dtype)
    # Zeros, since the tensor's scale is found by an atomic maximum.
    scale = x.new_zeros(len(x) if per == "token" else 1, dtype=torch.float32)
    triton_op(f"quant.quant.dynamic_per_{per}_quant_fp8_i8")(codes, x, scale)
    return codes, scale[:, None]


def _codes_for(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Allocate the output. These kernels use x's row stride for it too."""
    need_contiguous(x)
    return x.new_empty(x.shape, dtype=dtype)


def scaled_matmul(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    *,
    bias: Tensor | None,
    block_size: int | None,
    out_dtype: torch.dtype,
) -> Tensor:
    need_the_chips_format(a.dtype)
    need_half_precision(out_dtype)
    if block_size:
        if bias is not None:
            raise Unsupported("aiter's block-scaled matmul has no bias")
        kernel = triton_op("gemm.basic.gemm_a8w8_blockscale.gemm_a8w8_blockscale")
        # On gfx1250 the default is a kernel in Gluon, which the interpreter cannot run.
        out: Tensor = kernel(a, b, a_scale, b_scale, out_dtype, backend="triton")
    else:
        need_contiguous(bias)
        scales = a_scale.expand(len(a), 1).contiguous(), b_scale.expand(len(b), 1).contiguous()
        out = triton_op("gemm.basic.gemm_a8w8.gemm_a8w8")(a, b, *scales, bias, out_dtype)
    return out


def paged_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    lengths: Tensor,
    *,
    scale: float,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
) -> Tensor:
    """aiter takes a cache as (blocks, KV heads, block size, D), with any strides for those."""
    if k_scale is not None:
        need_the_chips_format(k_cache.dtype)
    need_dense_rows(q, k_cache, v_cache, block_table, lengths)
    need_same_strides(k_cache, v_cache)
    if q.shape[1] > k_cache.shape[2]:
        need_power_of_two("block size", k_cache.shape[1])
    out, one = q.new_empty(q.shape), q.new_ones(1, dtype=torch.float32)
    triton_op("attention.pa_decode.paged_attention_decode")(
        out,
        q,
        k_cache.transpose(1, 2),
        v_cache.transpose(1, 2),
        lengths,
        block_table,
        scale,
        max_seq_len=int(lengths.max()),
        compute_type=triton_op("utils.types.torch_to_triton_dtype")[q.dtype],
        k_scale=one if k_scale is None else k_scale,
        v_scale=one if v_scale is None else v_scale,
    )
    return out
