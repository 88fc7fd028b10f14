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
    """q, k and v, rounded. Tokens run along the first axis. `logits` is one of:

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
        ramp = torch.linspace(-4, 4, k_shape[0]).reshape(-1, *[1] * (len(k_shape) - 1))
        offset = ramp if logits == "rising" else {"high": 1, "low": -1}[logits] * _BEYOND_EXP
        # Along a direction of its own, so that the logits keep their usual spread around it.
        shift = math.sqrt((2 if logits == "rising" else _BEYOND_EXP) / scale / q_shape[-1])
        q += shift - q.mean(-1, keepdim=True)
        k += offset / (scale * q_shape[-1] * shift) - k.mean(-1, keepdim=True)
    return draw.rounded(q, k, draw.normal(*k_shape) + (3 if logits == "flat" else 0))
