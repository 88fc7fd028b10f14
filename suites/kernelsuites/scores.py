"""Attention inputs whose logits have the shapes on which attention kernels go wrong."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from kernelsuites.engine.cases import Draw

_BEYOND_EXP = 110  # exp of this overflows float32, and exp of its negative is zero


def attention_tensors(
    draw: Draw, q_shape: tuple[int, ...], k_shape: tuple[int, ...], scale: float, logits: str
) -> list[Tensor]:
    """Draw q, k and v, rounded. Tokens run along the first axis. `logits` is one of:

    normal  what unit-variance inputs give
    flat    nearly equal, so that every key counts, and a long sum shows its rounding
    high    all large, which needs the maximum subtracted
    low     all very negative, so that a padded key or a maximum that starts at 0 takes over
    rising  growing along the keys, so that an online softmax must keep rescaling
    """
    q, k = draw.normal(*q_shape), draw.normal(*k_shape)
    if logits == "flat":
        q *= 0.1
    elif logits != "normal":
        offset: Tensor | int
        if logits == "rising":
            offset = torch.linspace(-4, 4, k_shape[0]).reshape(-1, *[1] * (len(k_shape) - 1))
            reach = 2
        else:
            offset = {"high": _BEYOND_EXP, "low": -_BEYOND_EXP}[logits]
            reach = _BEYOND_EXP
        # Along a direction of its own, so that the logits keep their usual spread around it.
        shift = math.sqrt(reach / scale / q_shape[-1])
        q += shift - q.mean(-1, keepdim=True)
        k += offset / (scale * q_shape[-1] * shift) - k.mean(-1, keepdim=True)
    v_mean = 3 if logits == "flat" else 0
    return draw.rounded(q, k, draw.normal(*k_shape) + v_mean)
