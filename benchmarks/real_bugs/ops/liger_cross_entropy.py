"""Liger's cross entropy, which overwrites its logits with their gradient."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from benchmarks.real_bugs.ops import IGNORED, ROWS, VOCABULARY, labels
from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    z_scale: float,
    smoothing: float,
    reduction: str,
    softcap: float | None,
) -> Any:
    options = IGNORED, z_scale, smoothing, reduction, softcap, False
    return LigerCrossEntropyFunction.apply(logits, target, weight, *options)[0]


def reference(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    z_scale: float,
    smoothing: float,
    reduction: str,
    softcap: float | None,
) -> Tensor:
    x = softcap * torch.tanh(logits.float() / softcap) if softcap else logits.float()
    weight = None if weight is None else weight.float()
    loss = F.cross_entropy(x, target, weight, reduction=reduction, label_smoothing=smoothing)
    counted = target != IGNORED
    z = z_scale * x.logsumexp(-1).square() * counted
    z = {"none": z, "sum": z.sum(), "mean": z.sum() / counted.sum()}[reduction]
    return (loss + z).to(logits.dtype)


def inputs(draw: Draw) -> dict[str, Any]:
    rows, vocabulary = draw.size("rows", max=ROWS), draw.size("vocabulary", min=2, max=VOCABULARY)
    target = labels(draw, rows, vocabulary)
    target[0].clamp_(min=0)  # the mean of no rows is undefined
    is_weighted = draw.choice("weighted", [False, True])
    return {
        "logits": draw.tensor(rows, vocabulary),
        "target": target,
        "weight": draw.tensor(vocabulary).sigmoid() + 0.5 if is_weighted else None,
        "z_scale": draw.choice("z_scale", [0.0, 0.01]),
        "smoothing": draw.choice("smoothing", [0.0, 0.1]),
        "reduction": draw.choice("reduction", ["mean", "sum", "none"]),
        "softcap": draw.choice("softcap", [None, 30.0]),
    }


test_cross_entropy = kernel_test(kernel, reference, inputs, grad=["logits"], inplace=["logits"])
