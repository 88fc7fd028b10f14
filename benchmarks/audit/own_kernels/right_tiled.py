"""Correct kernels that work tile by tile, and so add in another order than their references."""

from __future__ import annotations

from typing import Any

import torch
from benchmarks.audit.own_kernels import formulas
from benchmarks.audit.own_kernels import references as ref
from benchmarks.audit.own_kernels.common import (
    Gradients,
    Inputs,
    OwnKernel,
    fused,
    fused_pair,
    with_backward,
)
from torch import Tensor
from torch.nn import functional as F

TILE = 64


def online_softmax(x: Tensor) -> Tensor:
    top, total = torch.full((len(x), 1), -torch.inf), torch.zeros(len(x), 1)
    for tile in x.split(TILE, -1):
        new_top = torch.maximum(top, tile.amax(-1, keepdim=True))
        total = total * (top - new_top).exp() + (tile - new_top).exp().sum(-1, keepdim=True)
        top = new_top
    return (x - top).exp() * total.reciprocal()


def flash(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
    """The output and the log-sum-exp. P is rounded, as a tensor core needs it to be."""
    tiles = ref.scores(q.float(), k.float(), causal).split(TILE, -1)
    top = torch.full((*q.shape[:-1], 1), -torch.inf)
    total, out = torch.zeros_like(top), torch.zeros(v.shape)
    for tile, values in zip(tiles, v.float().split(TILE, -2), strict=True):
        new_top = torch.maximum(top, tile.amax(-1, keepdim=True))
        p, decay = (tile - new_top).exp(), (top - new_top).exp()
        total = total * decay + p.sum(-1, keepdim=True)
        out = out * decay + p.to(v.dtype).float() @ values
        top = new_top
    return (out / total).to(v.dtype), top + total.log()


def flash_forward(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    return flash(q, k, v, causal)[0]


def flash_backward(dy: Tensor, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Gradients:
    """As FlashAttention 2: from the rounded output, with P and dS rounded before each product."""
    out, lse = flash(q, k, v, causal)
    dtype, scale = q.dtype, q.shape[-1] ** -0.5
    dy, q, k, v = dy.float(), q.float(), k.float(), v.float()
    p = (ref.scores(q, k, causal) - lse).exp()
    ds = (p * (dy @ v.mT - (dy * out).sum(-1, keepdim=True))).to(dtype).float()
    return {"q": ds @ k * scale, "k": ds.mT @ q * scale, "v": p.to(dtype).float().mT @ dy}


def sdpa(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=causal)


def matmul_inputs(draw: Any) -> Inputs:
    depth = draw.size("depth", max=4096)
    a = draw.tensor(draw.size("rows", max=33), depth)
    return {"a": a, "b": draw.tensor(depth, draw.size("columns", max=33))}


def split_k(a: Tensor, b: Tensor) -> Tensor:
    parts = [left @ right for left, right in zip(a.chunk(8, 1), b.chunk(8), strict=True)]
    return torch.stack(parts).sum(0)


def split_k_backward(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    return {"a": split_k(dy, b.T), "b": split_k(a.T, dy)}


def one_accumulator(a: Tensor, b: Tensor) -> Tensor:
    # NumPy, because a loop of small torch calls takes several times as long.
    total = torch.zeros(len(a), b.shape[1]).numpy()
    for column, row in zip(a.numpy().T, b.numpy(), strict=True):
        total += column[:, None] * row
    return torch.from_numpy(total)


def tiled_cumsum(x: Tensor) -> Tensor:
    tiles, carry = [], torch.zeros(len(x), 1)
    for tile in x.split(TILE, -1):
        tiles.append(tile.cumsum(-1) + carry)
        carry = tiles[-1][:, -1:]
    return torch.cat(tiles, -1)


def atomic_sum(x: Tensor) -> Tensor:
    total = torch.zeros(())
    for block in x.flatten().split(1024):
        total = total + block.sum()
    return total


KERNELS = [
    OwnKernel(
        "online softmax",
        fused_pair(online_softmax, formulas.softmax_backward),
        ref.softmax,
        ref.matrix,
        {"grad": ["x"]},
    ),
    OwnKernel(
        "flash attention",
        with_backward(flash_forward, flash_backward),
        ref.attention,
        ref.attention_inputs,
        {"grad": ["q", "k", "v"]},
    ),
    OwnKernel("flash attention against SDPA", flash_forward, sdpa, ref.attention_inputs),
    OwnKernel(
        "SDPA against the textbook's attention",
        sdpa,
        ref.attention,
        ref.attention_inputs,
        {"grad": ["q", "k", "v"]},
    ),
    OwnKernel(
        "split-K matmul",
        fused_pair(split_k, split_k_backward),
        lambda a, b: a @ b,
        matmul_inputs,
        {"grad": ["a", "b"]},
    ),
    OwnKernel(
        "matmul with one accumulator", fused(one_accumulator), lambda a, b: a @ b, matmul_inputs
    ),
    OwnKernel("cumsum", fused(tiled_cumsum), lambda x: x.cumsum(-1), ref.matrix, {"grad": ["x"]}),
    OwnKernel("a sum by atomic adds", fused(atomic_sum), lambda x: x.sum(), ref.matrix),
]
