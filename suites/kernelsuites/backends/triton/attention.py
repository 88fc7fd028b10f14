"""One online-softmax kernel for packed, dense and block-sparse attention."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.backends.triton.launch import launch, listed, padded, tile_rows
from kernelsuites.backends.triton.tiles import dot, load, store


@triton.jit
def _attend(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    cu_q: tl.tensor,
    cu_k: tl.tensor,
    sink: tl.tensor,
    counts: tl.tensor,
    tiles: tl.tensor,
    out: tl.tensor,
    lse: tl.tensor,
    heads: tl.tensor,
    kv_heads: tl.tensor,
    d: tl.tensor,
    scale: tl.tensor,
    CAUSAL: tl.constexpr,
    TILE: tl.constexpr,
    D: tl.constexpr,
) -> None:
    """A tile of one head's queries in one sequence. `tiles`, if given, lists the keys to visit."""
    tile, head, sequence = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    first_query, first_key = tl.load(cu_q + sequence), tl.load(cu_k + sequence)
    queries = tl.load(cu_q + sequence + 1) - first_query
    keys = tl.load(cu_k + sequence + 1) - first_key
    if tile * TILE >= queries:
        return
    rows, columns = tile * TILE + tl.arange(0, TILE), tl.arange(0, D)
    q_start, kv_start = first_query * heads + head, first_key * kv_heads + head * kv_heads // heads
    query = load(q + q_start * d, rows, queries, heads * d, columns, d)

    peak = tl.full((TILE,), -math.inf, tl.float32)
    total = tl.full((TILE,), 0, tl.float32)
    if sink is not None:  # a key that is already counted, and adds no value
        peak, total = total + tl.load(sink + head), total + 1
    result = tl.full((TILE, D), 0, tl.float32)
    if tiles is not None:
        steps = tl.load(counts + tile)
    elif CAUSAL:
        steps = tl.cdiv(tl.minimum(keys, (tile + 1) * TILE + keys - queries), TILE)
    else:
        steps = tl.cdiv(keys, TILE)
    for step in range(steps):
        at = step if tiles is None else tl.load(tiles + tile * tl.num_programs(0) + step)
        places = at * TILE + tl.arange(0, TILE)
        key = load(k + kv_start * d, places, keys, kv_heads * d, columns, d)
        visible = places[None, :] < keys
        if CAUSAL:
            visible = visible & (places[None, :] <= rows[:, None] + keys - queries)
        scores = tl.where(visible, dot(query, tl.trans(key)) * scale, -math.inf)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shift = tl.where(new_peak == -math.inf, 0.0, new_peak)  # no key seen yet
        weights, rescale = tl.exp(scores - shift[:, None]), tl.exp(peak - shift)
        value = load(v + kv_start * d, places, keys, kv_heads * d, columns, d)
        result = result * rescale[:, None] + dot(weights.to(value.dtype), value)
        peak, total = new_peak, total * rescale + tl.sum(weights, 1)
    result /= tl.where(total == 0, 1.0, total)[:, None]
    store(out + q_start * d, rows, queries, heads * d, columns, d, result)
    tl.store(lse + q_start + rows * heads, peak + tl.log(total), rows < queries)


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
    tile_mask: Tensor | None = None,
    tile: int = 0,
) -> tuple[Tensor, Tensor]:
    _, heads, d = q.shape
    tile = tile or tile_rows(q)
    out = q.new_empty(q.shape)
    lse = q.new_empty(q.shape[:2], dtype=torch.float32)
    grid = triton.cdiv(int(cu_seqlens_q.diff().max()), tile), heads, len(cu_seqlens_q) - 1
    inputs = [
        None if x is None else x.contiguous() for x in (q, k, v, cu_seqlens_q, cu_seqlens_k, sink)
    ]
    inputs += (None, None) if tile_mask is None else listed(tile_mask)
    launch(
        _attend,
        grid,
        *inputs,
        out,
        lse,
        heads,
        k.shape[1],
        d,
        scale,
        CAUSAL=causal,
        TILE=tile,
        D=padded(d),
    )
    return out, lse


def one_head(
    q: Tensor, k: Tensor, v: Tensor, scale: float, tile_mask: Tensor | None = None, tile: int = 0
) -> tuple[Tensor, Tensor]:
    offsets = torch.tensor([0, len(q)], dtype=torch.int32, device=q.device)
    packed = q[:, None], k[:, None], v[:, None], offsets, offsets
    out, lse = varlen_attention(
        *packed, scale=scale, causal=False, sink=None, tile_mask=tile_mask, tile=tile
    )
    return out[:, 0], lse[:, 0]


def vae_attention(q: Tensor, k: Tensor, v: Tensor, *, scale: float) -> Tensor:
    return one_head(q, k, v, scale)[0]


def mask_by_tiles(q: Tensor, block_mask: Tensor, block_size: int) -> tuple[Tensor, int]:
    """Return the mask with one entry per tile, and a tile size that straddles no two blocks."""
    tile = math.gcd(block_size, tile_rows(q))
    if tile < 16:
        raise Unsupported(f"the block size, {block_size}, is no multiple of 16")
    block = torch.arange(0, len(q), tile, device=q.device) // block_size
    return block_mask[block][:, block], tile


def block_sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, *, block_size: int, scale: float
) -> Tensor:
    return one_head(q, k, v, scale, *mask_by_tiles(q, block_mask, block_size))[0]
