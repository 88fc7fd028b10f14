"""A paged KV cache: the write of new tokens, and attention for one new token of each sequence.

A cache is (blocks, block size, KV heads, D). If it is fp8, it comes with a scale of one element.
"""

from __future__ import annotations

import torch
from torch import Tensor

from kernelrefs.attention import varlen_attention
from kernelrefs.quant import quantize_static


def write_kv_cache(
    k: Tensor,
    v: Tensor,
    slots: Tensor,
    *,
    k_cache: Tensor,
    v_cache: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Return what the caches hold once k and v, which are (tokens, KV heads, D), are written.

    A token's slot is its block times the block size, plus its place in the block. A token with a
    negative slot is skipped.
    """
    return _written(k, k_cache, slots, k_scale), _written(v, v_cache, slots, v_scale)


def _written(new: Tensor, cache: Tensor, slots: Tensor, scale: Tensor | None) -> Tensor:
    if scale is not None:
        new = quantize_static(new, scale, dtype=cache.dtype)
    by_slot = cache.flatten(0, 1).clone()
    by_slot[slots[slots >= 0]] = new[slots >= 0]
    return by_slot.reshape(cache.shape)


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
    """Attend from q, which is (sequences, heads, D), to each sequence's cached tokens.

    A row of `block_table` lists a sequence's blocks in order. A sequence of length 0 gives zeros.
    """
    out = torch.empty_like(q)
    for row, length in enumerate(lengths.tolist()):
        k = _tokens(k_cache, block_table[row], length, k_scale).to(q.dtype)
        v = _tokens(v_cache, block_table[row], length, v_scale).to(q.dtype)
        offsets = torch.tensor([0, 1]), torch.tensor([0, length])
        out[row] = varlen_attention(
            q[row, None], k, v, *offsets, scale=scale, causal=False, sink=None
        )[0][0]
    return out


def _tokens(cache: Tensor, blocks: Tensor, length: int, scale: Tensor | None) -> Tensor:
    """Gather the values of one sequence's tokens."""
    places = torch.arange(length)
    tokens = cache[blocks[places // cache.shape[1]], places % cache.shape[1]]
    return tokens if scale is None else tokens.to(scale.dtype) * scale
