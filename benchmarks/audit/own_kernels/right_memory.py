"""Correct kernels that use raw memory, keep state between calls, or overwrite what they declare."""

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
    round_up,
    with_backward,
)
from benchmarks.audit.own_kernels.pointers import load, offsets, store, stored
from torch import Tensor
from torch.nn import functional as F

IGNORED = -1


def strided_softmax(x: Tensor) -> Tensor:
    return stored(load(x).softmax(-1), x.dtype)


def strided_softmax_backward(dy: Tensor, x: Tensor) -> Gradients:
    return {"x": stored(formulas.softmax_backward(load(dy), load(x))["x"], x.dtype)}


def swiglu_on_copies(gate: Tensor, up: Tensor) -> Tensor:
    gate, up = gate.contiguous(), up.contiguous()
    out, dense = torch.empty_like(gate), torch.arange(gate.numel())
    store(out, F.silu(load(gate, dense)) * load(up, dense), dense)
    return out


def silu_with_row_pitch(x: Tensor) -> Tensor:
    if x.stride(-1) != 1:
        x = x.contiguous()
    return stored(F.silu(load(x, offsets(x, (x.stride(0), 1)))), x.dtype)


def silu_into_padded_rows(x: Tensor) -> Tensor:
    """Returns a view of a wider buffer, whose padding is never written."""
    rows, width = x.shape
    out = torch.empty(rows, round_up(width, 8), dtype=x.dtype)[:, :width]
    store(out, F.silu(load(x)))
    return out


class SumInWorkspace:
    """Keeps a workspace that only grows, and clears the part that it will read."""

    def __init__(self) -> None:
        self.workspace = torch.empty(0)

    def __call__(self, x: Tensor) -> Tensor:
        rows, width = x.shape
        needed = rows * round_up(width, 128)
        if len(self.workspace) < needed:
            self.workspace = torch.empty(needed)
        tiles = self.workspace[:needed].view(rows, -1).zero_()
        store(tiles[:, :width], load(x))
        return stored(load(tiles).sum(-1), x.dtype)


class LinearWithPackedWeights:
    """Packs again whenever it meets another tensor, or torch has counted a write to this one."""

    def __init__(self) -> None:
        self.source = self.packed = torch.empty(0)
        self.version = -1

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        if weight is not self.source or weight._version != self.version:
            self.source, self.version, self.packed = weight, weight._version, load(weight).T
        return stored(load(x) @ self.packed, x.dtype)


def cache_inputs(draw: Any) -> Inputs:
    batch, slots = draw.size("batch", max=8), draw.size("slots")
    width = draw.size("width", max=128)
    return {
        "cache": draw.tensor(batch, slots, width),
        "keys": draw.tensor(batch, width),
        "positions": draw.integers(batch, high=slots),
    }


def updated_cache(cache: Tensor, keys: Tensor, positions: Tensor) -> Tensor:
    cache[torch.arange(len(cache)), positions] = keys
    return cache


def write_to_cache(cache: Tensor, keys: Tensor, positions: Tensor) -> Tensor:
    store(cache, load(keys), offsets(cache)[torch.arange(len(cache)), positions])
    return cache


def partly_labelled(draw: Any) -> Inputs:
    rows, classes = draw.size("rows"), draw.size("classes", min=2, max=4096)
    labels = draw.integers(rows, low=IGNORED, high=classes)
    return {"logits": draw.tensor(rows, classes), "labels": labels}


def mean_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits, labels, ignore_index=IGNORED)


def mean_loss_by_hand(logits: Tensor, labels: Tensor) -> Tensor:
    kept = labels != IGNORED
    return formulas.row_losses(logits[kept], labels[kept]).mean()


class LossInPlace(torch.autograd.Function):
    """Saves memory by leaving the gradient where the logits were."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor) -> Tensor:
        logits, kept = logits.contiguous(), labels != IGNORED
        wide = load(logits)
        gradients = formulas.row_losses_backward(kept.float(), wide, labels.clamp(min=0))
        store(logits, gradients["logits"])
        ctx.gradient, ctx.count = logits.detach(), max(1, int(kept.sum()))
        return mean_loss_by_hand(wide, labels).to(logits.dtype)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return load(ctx.gradient) * upstream[0].float() / ctx.count, None


def loss_in_place(logits: Tensor, labels: Tensor) -> Any:
    return LossInPlace.apply(logits, labels)  # type: ignore[no-untyped-call]


def rms_norm_backward_in_place(dy: Tensor, x: Tensor, weight: Tensor) -> Gradients:
    dy = dy.contiguous()
    gradients = formulas.rms_norm_backward(load(dy), load(x), load(weight))
    store(dy, gradients["x"])
    return {"x": dy, "weight": gradients["weight"]}


KERNELS = [
    OwnKernel(
        "softmax that follows every stride",
        with_backward(strided_softmax, strided_softmax_backward),
        ref.softmax,
        ref.MATRIX,
        {"grad": ["x"]},
    ),
    OwnKernel("SwiGLU that calls contiguous()", swiglu_on_copies, ref.swiglu, ref.GATED),
    OwnKernel("SiLU that takes a row pitch", silu_with_row_pitch, ref.silu, ref.MATRIX),
    OwnKernel(
        "SiLU that returns a view of padded rows", silu_into_padded_rows, ref.silu, ref.MATRIX
    ),
    OwnKernel("a sum in a cached workspace", SumInWorkspace(), ref.row_sum, ref.MATRIX),
    OwnKernel(
        "weights cached by tensor and version", LinearWithPackedWeights(), ref.linear, ref.LINEAR
    ),
    OwnKernel(
        "a KV-cache write", write_to_cache, updated_cache, cache_inputs, {"inplace": ["cache"]}
    ),
    OwnKernel(
        "mean cross entropy with an ignored label",
        fused(mean_loss_by_hand),
        mean_loss,
        partly_labelled,
        {"grad": ["logits"]},
    ),
    OwnKernel(
        "mean cross entropy in place on its logits",
        loss_in_place,
        mean_loss,
        partly_labelled,
        {"grad": ["logits"], "inplace": ["logits"]},
    ),
    OwnKernel(
        "RMS norm in place on its upstream gradient",
        with_backward(fused(ref.rms_norm), rms_norm_backward_in_place),
        ref.rms_norm,
        ref.WEIGHTED,
        {"grad": ["x", "weight"], "inplace": ["grad_output"]},
    ),
]
