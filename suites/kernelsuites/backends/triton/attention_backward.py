"""The gradients of block-sparse attention: one pass over queries and one over keys, no atomics."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kernelsuites.backends.triton.attention import mask_by_tiles, one_head
from kernelsuites.backends.triton.launch import launch, listed, padded
from kernelsuites.backends.triton.tiles import dot, load, store


@triton.jit
def _gradients(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    grad_out: tl.tensor,
    lse: tl.tensor,
    counts: tl.tensor,
    tiles: tl.tensor,
    first: tl.tensor,
    dv: tl.tensor,
    length: tl.tensor,
    d: tl.tensor,
    scale: tl.tensor,
    TILE: tl.constexpr,
    D: tl.constexpr,
) -> None:
    """Owns a tile of queries, and stores dq in `first`; or, given `dv`, of keys, and stores dk."""
    tile, columns = tl.program_id(0), tl.arange(0, D)
    own = tile * TILE + tl.arange(0, TILE)
    first_sum = tl.full((TILE, D), 0, tl.float32)
    dv_sum = tl.full((TILE, D), 0, tl.float32)
    for step in range(tl.load(counts + tile)):
        other = tl.load(tiles + tile * tl.num_programs(0) + step) * TILE + tl.arange(0, TILE)
        rows = own if dv is None else other
        places = other if dv is None else own
        query, key = load(q, rows, length, d, columns, d), load(k, places, length, d, columns, d)
        row_lse = tl.load(lse + rows, rows < length, 0.0)
        weights = tl.exp(dot(query, tl.trans(key)) * scale - row_lse[:, None])
        weights = tl.where((rows[:, None] < length) & (places[None, :] < length), weights, 0.0)

        grad = load(grad_out, rows, length, d, columns, d)
        delta = tl.sum(
            grad.to(tl.float32) * load(out, rows, length, d, columns, d).to(tl.float32), 1
        )
        grad_weights = dot(grad, tl.trans(load(v, places, length, d, columns, d)))
        grad_scores = (weights * (grad_weights - delta[:, None])).to(key.dtype)
        if dv is None:
            first_sum += dot(grad_scores, key)
        else:
            first_sum += dot(tl.trans(grad_scores), query)
            dv_sum += dot(tl.trans(weights.to(key.dtype)), grad)
    store(first, own, length, d, columns, d, first_sum * scale)
    if dv is not None:
        store(dv, own, length, d, columns, d, dv_sum)


def block_sparse_attention_backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    block_mask: Tensor,
    grad_out: Tensor,
    *,
    block_size: int,
    scale: float,
) -> tuple[Tensor, Tensor, Tensor]:
    mask, tile = mask_by_tiles(q, block_mask, block_size)
    out, lse = one_head(q, k, v, scale, mask, tile)
    inputs = [x.contiguous() for x in (q, k, v, out, grad_out, lse)]
    dq, dk, dv = (torch.empty_like(x) for x in inputs[:3])
    for visits, outputs in ((mask, (dq, None)), (mask.T, (dk, dv))):
        arguments = *inputs, *listed(visits), *outputs, *q.shape, scale
        launch(_gradients, (len(mask),), *arguments, TILE=tile, D=padded(q.shape[1]))
    return dq, dk, dv
