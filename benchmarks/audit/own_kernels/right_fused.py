"""Correct kernels that differ from their references in formula, and in where they round."""

from __future__ import annotations

import math
from typing import Any

import torch
from benchmarks.audit.own_kernels import formulas
from benchmarks.audit.own_kernels import references as ref
from benchmarks.audit.own_kernels.common import Gradients, Inputs, OwnKernel, fused, fused_pair
from torch import Tensor
from torch.nn import functional as F


def textbook_layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + eps).sqrt() * weight + bias


def layer_norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> Gradients:
    inner = formulas.rms_norm_backward(dy, x - x.mean(-1, keepdim=True), weight, eps)
    dx = inner["x"] - inner["x"].mean(-1, keepdim=True)
    return {"x": dx, "weight": inner["weight"], "bias": dy.sum(0)}


def llama_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return weight * (wide * (wide.square().mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


def group_norm(x: Tensor, weight: Tensor, groups: int) -> Tensor:
    grouped = x.reshape(len(x), groups, -1)
    centred = grouped - grouped.mean(-1, keepdim=True)
    unit = centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt()
    return unit.reshape(x.shape) * weight[:, None]


def group_norm_inputs(draw: Any) -> Inputs:
    groups = draw.choice("groups", [1, 2, 8])
    channels = groups * draw.size("per_group", max=8)
    x = draw.tensor(draw.size("batch", max=4), channels, draw.size("length", min=2))
    return {"x": x, "weight": draw.tensor(channels), "groups": groups}


def swiglu_backward(dy: Tensor, gate: Tensor, up: Tensor) -> Gradients:
    sigmoid = gate.sigmoid()
    return {"gate": dy * up * sigmoid * (1 + gate * (1 - sigmoid)), "up": dy * gate * sigmoid}


def tanh_gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())


def rope_backward(dy: Tensor, x: Tensor, cos: Tensor, sin: Tensor) -> Gradients:
    return {"x": ref.rope(dy, cos, -sin)}


def textbook_logsumexp(x: Tensor) -> Tensor:
    top = x.amax(-1).detach()
    return top + (x - top[:, None]).exp().sum(-1).log()


def kl_divergence(student: Tensor, teacher: Tensor) -> Tensor:
    log_q, log_p = student.log_softmax(-1), teacher.log_softmax(-1)
    return F.kl_div(log_q, log_p, reduction="batchmean", log_target=True)


def kl_by_hand(student: Tensor, teacher: Tensor) -> Tensor:
    return (
        (teacher.softmax(-1) * (teacher.log_softmax(-1) - student.log_softmax(-1))).sum(-1).mean()
    )


def kl_backward(dy: Tensor, student: Tensor, teacher: Tensor) -> Gradients:
    return {"student": (student.softmax(-1) - teacher.softmax(-1)) * (dy / len(student))}


def embedding_inputs(draw: Any) -> Inputs:
    words = draw.size("words", max=100)
    ids = draw.integers(draw.size("tokens", max=1000), high=words)
    return {"table": draw.tensor(words, draw.size("width", max=130)), "ids": ids}


def embedding_backward(dy: Tensor, table: Tensor, ids: Tensor) -> Gradients:
    """Atomic adds, which land in another order than the reference's."""
    return {"table": torch.zeros(table.shape).index_add(0, ids.flip(0), dy.flip(0))}


def top_k_inputs(draw: Any) -> Inputs:
    x = draw.tensor(draw.size("tokens"), draw.size("experts", min=8, max=256))
    return {"x": x, "k": draw.choice("k", [1, 2, 8])}


def top_k_by_sorting(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Of equal values, the last wins."""
    values, indices = x.flip(-1).sort(dim=-1, descending=True, stable=True)
    return values[:, :k], x.shape[-1] - 1 - indices[:, :k]


def largest(x: Tensor) -> Tensor:
    return x.float().abs().amax(-1, keepdim=True).clamp(min=1e-10)


def to_int8(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = largest(x) / 127
    return (x.float() / scale).round().to(torch.int8), scale


def to_int8_by_reciprocal(x: Tensor) -> tuple[Tensor, Tensor]:
    steps = x.float() * (127 / largest(x))
    return (steps + 0.5 * steps.sign()).to(torch.int8), largest(x) * (1 / 127)


def to_fp8(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = largest(x) / 448
    return (x.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale


def to_fp8_by_reciprocal(x: Tensor) -> tuple[Tensor, Tensor]:
    scaled = x.float() * (448 / largest(x))
    return scaled.clamp(-448, 448).to(torch.float8_e4m3fn), largest(x) * (1 / 448)


def statistics(x: Tensor) -> dict[str, Tensor]:
    return {"mean": x.mean(-1), "variance": x.var(-1, correction=0), "largest": x.amax(-1)}


def statistics_by_hand(x: Tensor) -> dict[str, Tensor]:
    mean = x.sum(-1) / x.shape[-1]
    return {"largest": x.amax(-1), "mean": mean, "variance": (x - mean[:, None]).square().mean(-1)}


KERNELS = [
    OwnKernel(
        "torch's layer norm against the textbook's",
        ref.layer_norm,
        textbook_layer_norm,
        ref.layer_norm_inputs,
    ),
    OwnKernel(
        "layer norm with a hand-written backward pass",
        fused_pair(textbook_layer_norm, layer_norm_backward),
        ref.layer_norm,
        ref.layer_norm_inputs,
        {"grad": ["x", "weight", "bias"]},
    ),
    OwnKernel(
        "torch's RMS norm against the textbook's",
        lambda x, weight: F.rms_norm(x, weight.shape, weight, 1e-6),
        ref.rms_norm,
        ref.WEIGHTED,
        {"grad": ["x", "weight"]},
    ),
    OwnKernel(
        "RMS norm against Llama's, which calls float()",
        fused_pair(ref.rms_norm, formulas.rms_norm_backward),
        llama_norm,
        ref.WEIGHTED,
        {"grad": ["x", "weight"]},
    ),
    OwnKernel(
        "add and RMS norm, with two outputs",
        fused_pair(ref.add_rms_norm, formulas.add_rms_norm_backward),
        ref.add_rms_norm,
        ref.WITH_RESIDUAL,
        {"grad": ["x", "residual", "weight"]},
    ),
    OwnKernel(
        "group norm",
        fused(group_norm),
        lambda x, weight, groups: F.group_norm(
            x.contiguous(), groups, weight, torch.zeros_like(weight)
        ),
        group_norm_inputs,
        {"grad": ["x", "weight"]},
    ),
    OwnKernel(
        "SwiGLU with a hand-written backward pass",
        fused_pair(ref.swiglu, swiglu_backward),
        ref.swiglu,
        ref.GATED,
        {"grad": ["gate", "up"]},
    ),
    OwnKernel(
        "the textbook's tanh GELU against torch's",
        fused(tanh_gelu),
        lambda x: F.gelu(x, approximate="tanh"),
        ref.MATRIX,
        {"grad": ["x"]},
    ),
    OwnKernel(
        "torch's GELU against the textbook's",
        lambda x: F.gelu(x),
        lambda x: 0.5 * x * (1 + (x / math.sqrt(2)).erf()),
        ref.MATRIX,
        {"grad": ["x"]},
    ),
    OwnKernel(
        "RoPE", fused_pair(ref.rope, rope_backward), ref.rope, ref.rope_inputs, {"grad": ["x"]}
    ),
    OwnKernel(
        "causal conv1d",
        fused(formulas.causal_conv),
        ref.causal_conv,
        ref.conv_inputs,
        {"grad": ["x", "weight"]},
    ),
    OwnKernel(
        "cross entropy of each row",
        fused_pair(formulas.row_losses, formulas.row_losses_backward),
        ref.row_losses,
        ref.labelled,
        {"grad": ["logits"]},
    ),
    OwnKernel(
        "log-sum-exp",
        fused(textbook_logsumexp),
        lambda x: x.logsumexp(-1),
        ref.matrix,
        {"grad": ["x"]},
    ),
    OwnKernel(
        "KL divergence",
        fused_pair(kl_by_hand, kl_backward),
        kl_divergence,
        {"student": "rows classes", "teacher": "rows classes"},
        {"grad": ["student"]},
    ),
    OwnKernel(
        "embedding",
        fused_pair(lambda table, ids: table[ids], embedding_backward),
        lambda table, ids: F.embedding(ids, table),
        embedding_inputs,
        {"grad": ["table"]},
    ),
    OwnKernel("top-k", top_k_by_sorting, lambda x, k: x.topk(k), top_k_inputs),
    OwnKernel("int8 quantisation", to_int8_by_reciprocal, to_int8, ref.matrix),
    OwnKernel("fp8 quantisation", to_fp8_by_reciprocal, to_fp8, ref.matrix),
    OwnKernel(
        "a dict of outputs", fused(statistics_by_hand), statistics, ref.MATRIX, {"grad": ["x"]}
    ),
]
