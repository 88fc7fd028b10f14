"""Quantisation and the paged KV cache, in PyTorch's own ops."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

_SMALLEST_PEAK = 1e-30  # so that a group of zeros is not divided by zero


def quantize_static(x: Tensor, scale: Tensor, *, dtype: torch.dtype) -> Tensor:
    ratio = x.float() * scale.reciprocal()
    if dtype == torch.int8:
        return torch.fake_quantize_per_tensor_affine(ratio.clamp(-200, 200), 1, 0, -128, 127).char()
    largest = torch.finfo(dtype).max
    return functional.hardtanh(ratio, -largest, largest).to(dtype)


def quantize_dynamic(
    x: Tensor, *, dtype: torch.dtype, per: str, group_size: int | None
) -> tuple[Tensor, Tensor]:
    largest = 127 if dtype == torch.int8 else torch.finfo(dtype).max
    axes = (0, 1) if per == "tensor" else (1,)
    codes, scales = [], []
    for group in x.float().split(group_size or x.shape[1], 1):
        peak = torch.linalg.vector_norm(group, torch.inf, axes, keepdim=True)
        scales.append(peak.clamp(min=_SMALLEST_PEAK) / largest)
        codes.append(quantize_static(group, scales[-1], dtype=dtype))
    return torch.cat(codes, 1), torch.cat(scales, 1)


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
    """Multiply the codes, and scale each block's sum afterwards, as a kernel does."""
    if block_size:
        b_scale = b_scale[torch.arange(len(b)) // block_size]
    total = torch.zeros(len(a), len(b))
    parts = (x.float().split(block_size or a.shape[1], 1) for x in (a, b))
    for part, (left, right) in enumerate(zip(*parts, strict=True)):
        total += functional.linear(left, right) * torch.outer(a_scale[:, part], b_scale[:, part])
    return (total if bias is None else total + bias).to(out_dtype)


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
    for new, cache, scale in ((k, k_cache, k_scale), (v, v_cache, v_scale)):
        stored = new if scale is None else quantize_static(new, scale, dtype=cache.dtype)
        for token, slot in zip(stored, slots.tolist(), strict=True):
            if slot >= 0:
                cache[divmod(slot, cache.shape[1])].copy_(token)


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
    out = q.new_zeros(q.shape)
    for row in lengths.nonzero().flatten().tolist():
        k, v = (
            cache.index_select(0, block_table[row]).flatten(0, 1)[: lengths[row]].float()
            for cache in (k_cache, v_cache)
        )
        if k_scale is not None and v_scale is not None:
            k, v = k * k_scale, v * v_scale
        groups = q[row].float().unflatten(0, (k.shape[1], -1))  # the heads of a group as queries
        out[row] = functional.scaled_dot_product_attention(
            groups, k.transpose(0, 1), v.transpose(0, 1), scale=scale
        ).flatten(0, 1)
    return out
