"""A paged KV cache: the write of new tokens, and attention for one new token of each sequence.

A cache is (blocks, block size, KV heads, D). If it is fp8, it comes with a scale of one element.
The suites use the keywords that have defaults only to recognise another convention.
"""

from __future__ import annotations

import torch
from torch import Tensor

from kernelrefs.attention import varlen_attention
from kernelrefs.quant import dequantize, quantize_static


def write_kv_cache(
    k: Tensor,
    v: Tensor,
    slots: Tensor,
    *,
    k_cache: Tensor,
    v_cache: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    reciprocal: bool = False,
    other_fp8: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return what the caches hold once k and v, which are (tokens, KV heads, D), are written.

    A token's slot is its block times the block size, plus its place in the block. A token with a
    negative slot is skipped.
    """

    def written(new: Tensor, cache: Tensor, scale: Tensor | None) -> Tensor:
        if scale is not None:
            new = quantize_static(
                new, scale, dtype=cache.dtype, reciprocal=reciprocal, other_fp8=other_fp8
            )
        by_slot = cache.flatten(0, 1).clone()
        by_slot[slots[slots >= 0]] = new[slots >= 0]
        return by_slot.reshape(cache.shape)

    return written(k, k_cache, k_scale), written(v, v_cache, v_scale)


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
    reciprocal: bool = False,
    other_fp8: bool = False,
) -> Tensor:
    """Attend from q, which is (sequences, heads, D), to each sequence's cached tokens.

    A row of `block_table` lists a sequence's blocks in order. A sequence of length 0 gives zeros.
    """

    def values(codes: Tensor, scale: Tensor | None) -> Tensor:
        return codes if scale is None else dequantize(codes, scale, reciprocal, other_fp8)

    out, block_size = torch.empty_like(q), k_cache.shape[1]
    for row, length in enumerate(lengths.tolist()):
        tokens = torch.arange(length)
        slots = block_table[row, tokens // block_size], tokens % block_size
        k = values(k_cache[slots], k_scale).to(q.dtype)
        v = values(v_cache[slots], v_scale).to(q.dtype)
        offsets = torch.tensor([0, 1]), torch.tensor([0, length])
        out[row : row + 1], _ = varlen_attention(
            q[row : row + 1], k, v, *offsets, scale=scale, causal=False, sink=None
        )
    return out
