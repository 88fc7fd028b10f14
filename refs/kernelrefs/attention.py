"""Attention over packed sequences, with grouped KV heads and an optional sink."""

from __future__ import annotations

import itertools

import torch
from torch import Tensor

from kernelrefs.steps import blocks, matmul, softmax, wide


def varlen_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    *,
    scale: float,
    causal: bool,
    sink: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Attend within each packed sequence.

    q, k and v are (tokens, heads, D). Returns the output, and the lse as (tokens, heads).
    The causal mask is aligned bottom-right. `sink` is, per query head, the logit of one more key
    whose value is zero; `scale` does not apply to it. A query that sees no key gives zeros, and
    an lse of the sink, or of -inf without one.
    """
    out = q.new_empty(*q.shape[:2], v.shape[-1])
    lse = wide(q.new_empty(q.shape[:2]))
    group = q.shape[1] // k.shape[1]
    for queries, keys in zip(spans(cu_seqlens_q), spans(cu_seqlens_k), strict=True):
        for kv_head in range(k.shape[1]):
            heads = slice(kv_head * group, (kv_head + 1) * group)
            logit = None if sink is None else sink[heads]
            out[queries, heads], lse[queries, heads] = _one_group(
                q[queries, heads], k[keys, kv_head], v[keys, kv_head], scale, causal, logit
            )
    return out, lse


def spans(cu_seqlens: Tensor) -> list[slice]:
    """Turn cumulative lengths into a slice for each sequence."""
    return [slice(start, end) for start, end in itertools.pairwise(cu_seqlens.tolist())]


def _one_group(
    q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool, sink: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Attend in one sequence, for the query heads that share k and v. q is (tokens, heads, D)."""
    out = q.new_empty(*q.shape[:2], v.shape[-1])
    lse = wide(q.new_empty(q.shape[:2]))
    for rows in blocks(len(q), q.shape[1] * len(k)):
        last_key = torch.arange(rows.start, rows.stop) + len(k) - len(q)
        seen = max(0, int(last_key[-1]) + 1) if causal else len(k)
        scores = matmul(q[rows], k[:seen].T).mul_(scale)
        if causal:
            scores.masked_fill_(torch.arange(seen) > last_key[:, None, None], -torch.inf)
        weights, lse[rows] = softmax(scores, sink)
        out[rows] = matmul(weights, v[:seen])
    return out, lse
