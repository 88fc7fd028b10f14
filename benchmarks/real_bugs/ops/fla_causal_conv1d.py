"""fla's causal convolution over tokens, with one filter for each channel."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from benchmarks.real_bugs.ops import BATCH, HEAD_SIZE, TOKENS
from fla.modules.convolution import causal_conv1d
from torch import Tensor

from kernelsuites import Draw, kernel_test


def reference(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None) -> Tensor:
    padded = F.pad(x.mT, (weight.shape[1] - 1, 0))
    y = F.conv1d(padded, weight[:, None], bias, groups=len(weight)).mT
    return F.silu(y) if activation else y


def inputs(draw: Draw) -> dict[str, Any]:
    batch, tokens = draw.size("batch", max=BATCH), draw.size("tokens", max=TOKENS)
    channels = draw.size("channels", max=HEAD_SIZE)
    return {
        "x": draw.tensor(batch, tokens, channels),
        "weight": draw.tensor(channels, draw.size("taps", min=2, max=4)),
        "bias": draw.tensor(channels) if draw.choice("with_bias", [False, True]) else None,
        "activation": draw.choice("activation", [None, "silu"]),
    }


test_causal_conv1d = kernel_test(
    lambda **arguments: causal_conv1d(**arguments)[0],
    reference,
    inputs,
    grad=["x", "weight", "bias"],
    layouts={"grad_output": ["contiguous"]},  # the fixed release too ignores their strides
)
