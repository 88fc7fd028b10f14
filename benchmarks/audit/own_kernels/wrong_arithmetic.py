"""Kernels that are wrong only for some sizes or values, or only in the backward pass."""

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
from benchmarks.audit.own_kernels.pointers import load, stored
from benchmarks.audit.own_kernels.wrong_memory import load_as_dense
from torch import Tensor
from torch.nn import functional as F

PENALTY = 0.1


def maybe_no_rows(draw: Any) -> Inputs:
    return {"x": draw.tensor(draw.size("rows", min=0), draw.size("width"))}


def divides_by_row_count(x: Tensor) -> Tensor:
    programs = min(len(x), 8)
    rows_each = -(-len(x) // programs)
    return stored(torch.cat([F.silu(block) for block in load(x).split(rows_each)]), x.dtype)


def pads_the_variance(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    width = x.shape[-1]
    block = F.pad(x, (0, (1 << (width - 1).bit_length()) - width))
    mean = x.mean(-1, keepdim=True)
    variance = (block - mean).square().sum(-1, keepdim=True) / width
    return (x - mean) * (variance + eps).rsqrt() * weight + bias


def shares_first_angles(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return ref.rope(x, cos[:1], sin[:1])


def drops_the_tail_tile(x: Tensor) -> Tensor:
    weights = (x - x.amax(-1, keepdim=True)).exp()
    tiles = max(1, x.shape[-1] // 128)
    return weights / weights[:, : tiles * 128].sum(-1, keepdim=True)


def squeezes_every_axis(x: Tensor) -> Tensor:
    return x.squeeze().softmax(-1).reshape(x.shape)


def counts_in_ten_bits(x: Tensor) -> Tensor:
    return x[:, : x.shape[-1] & 0x3FF].sum(-1)


def keeps_the_maximum_in(x: Tensor) -> Tensor:
    return x.exp() / x.exp().sum(-1, keepdim=True)


def adds_eps_outside_the_root(x: Tensor, weight: Tensor) -> Tensor:
    return x / (x.square().mean(-1, keepdim=True).sqrt() + 1e-6) * weight


def wide_rows(draw: Any) -> Inputs:
    return {"x": draw.tensor(draw.size("rows"), draw.size("width", min=64, max=2048))}


def subtracts_rounded_moments(x: Tensor) -> Tensor:
    """The mean square and the squared mean cancel, unless the mean is small."""
    mean = x.float().mean(-1, keepdim=True)
    mean_square = x.float().square().mean(-1, keepdim=True).to(x.dtype)
    return ((x - mean) * (mean_square - mean.square() + 1e-5).rsqrt()).to(x.dtype)


def reads_one_upstream_value(dy: Tensor, logits: Tensor, labels: Tensor) -> Gradients:
    return formulas.row_losses_backward(dy[:1], logits, labels)


def two_depths(draw: Any) -> Inputs:
    length = draw.size("length", max=128)
    key_depth = draw.size("key_depth", min=16, max=128, multiple_of=16)
    value_depth = draw.size("value_depth", min=16, max=128, multiple_of=16)
    return {
        "q": draw.tensor(length, key_depth),
        "k": draw.tensor(length, key_depth),
        "v": draw.tensor(length, value_depth),
        "causal": True,
    }


def overwrites_partial_sums(dy: Tensor, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Gradients:
    p = ref.scores(q, k, causal).softmax(-1)
    gradients = {"v": p.mT @ dy}
    for dy_block, v_block in zip(dy.split(64, -1), v.split(64, -1), strict=True):
        dp = dy_block @ v_block.mT
        ds = p * (dp - (p * dp).sum(-1, keepdim=True)) * q.shape[-1] ** -0.5
        gradients.update(q=ds @ k, k=ds.mT @ q)  # each block should add its share
    return gradients


def penalised_mean(x: Tensor) -> Tensor:
    return x.mean() + PENALTY / 2 * x.square().mean()


def ignores_upstream_for_the_penalty(dy: Tensor, x: Tensor) -> Gradients:
    return {"x": (dy + PENALTY * x) / x.numel()}


def assumes_dense_upstream(dy: Tensor, x: Tensor) -> Gradients:
    return formulas.softmax_backward(load_as_dense(dy), load(x))


def ignores_second_upstream(dy: Tensor, dtotal: Tensor, **inputs: Tensor) -> Gradients:
    return formulas.add_rms_norm_backward(dy, torch.zeros_like(dtotal), **inputs)


KERNELS = [
    OwnKernel(
        "divides by a row count of zero",
        divides_by_row_count,
        ref.silu,
        maybe_no_rows,
        caught_by="values",
    ),
    OwnKernel(
        "layer norm lets padding into the variance",
        fused(pads_the_variance),
        ref.layer_norm,
        ref.layer_norm_inputs,
        caught_by="values",
    ),
    OwnKernel(
        "RoPE uses the first batch row's angles",
        fused(shares_first_angles),
        ref.rope,
        ref.rope_inputs,
        caught_by="values",
    ),
    OwnKernel(
        "softmax drops the tail tile past width 128",
        fused(drops_the_tail_tile),
        ref.softmax,
        ref.matrix,
        caught_by="values",
    ),
    OwnKernel(
        "softmax is wrong only at width 1",
        fused(squeezes_every_axis),
        ref.softmax,
        ref.MATRIX,
        caught_by="values",
    ),
    OwnKernel(
        "a sum is wrong only at the largest width",
        fused(counts_in_ten_bits),
        ref.row_sum,
        ref.matrix,
        caught_by="values",
    ),
    OwnKernel(
        "softmax is wrong only for large magnitudes",
        fused(keeps_the_maximum_in),
        ref.softmax,
        ref.MATRIX,
        caught_by="values",
    ),
    OwnKernel(
        "RMS norm is wrong only for small magnitudes",
        fused(adds_eps_outside_the_root),
        ref.rms_norm,
        ref.WEIGHTED,
        caught_by="values",
    ),
    OwnKernel(
        "layer norm is wrong only with a mean",
        subtracts_rounded_moments,
        lambda x: F.layer_norm(x, x.shape[-1:]),
        wide_rows,
        caught_by="values",
    ),
    OwnKernel(
        "cross entropy reads its upstream gradient as a scalar",
        fused_pair(formulas.row_losses, reads_one_upstream_value),
        ref.row_losses,
        ref.labelled,
        {"grad": ["logits"]},
        caught_by="gradients",
    ),
    OwnKernel(
        "attention's backward programs overwrite each other",
        fused_pair(ref.attention, overwrites_partial_sums),
        ref.attention,
        two_depths,
        {"grad": ["q", "k", "v"]},
        caught_by="gradients",
    ),
    OwnKernel(
        "an L2 penalty ignores its upstream gradient",
        fused_pair(penalised_mean, ignores_upstream_for_the_penalty),
        penalised_mean,
        ref.MATRIX,
        {"grad": ["x"]},
        caught_by="gradients",
    ),
    OwnKernel(
        "assumes a contiguous upstream gradient",
        with_backward(fused(ref.softmax), assumes_dense_upstream),
        ref.softmax,
        ref.MATRIX,
        {"grad": ["x"]},
        caught_by="gradients",
    ),
    OwnKernel(
        "ignores its second output's gradient",
        fused_pair(ref.add_rms_norm, ignores_second_upstream),
        ref.add_rms_norm,
        ref.WITH_RESIDUAL,
        {"grad": ["x", "residual", "weight"]},
        caught_by="gradients",
    ),
]
