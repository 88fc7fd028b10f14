"""The `vae` suite: the Wan 2.1 decoder's convolutions, and its attention."""

from __future__ import annotations

import functools

import torch

from kernelrefs import vae
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import LAYOUTS, Case, Draw, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.scores import attention_tensors


def conv_inputs(
    draw: Draw,
    taps: int,
    shape: tuple[int, int, int, int] = (10, 6, 7, 35),
    size: float = 1,
    mean: float = 0,
    bias: float = 0.5,
    nan: bool = False,
) -> Call:
    c_in, c_out, height, width = shape
    x = size * (draw.normal(c_in, height, width) + mean)
    weight = 0.02 * (draw.normal(c_out, c_in, taps, taps) + mean)
    if nan:
        x[1, 3, 17] = torch.nan
    return Call(*draw.rounded(x, weight, bias * size * draw.normal(c_out)))


def conv_flops(call: Call) -> float:
    x, weight, _ = call.args
    return float(2 * weight.numel() * x[0].numel())


def vae_attention_inputs(
    draw: Draw, length: int = 70, head: int = 32, scale: float | None = None, logits: str = "normal"
) -> Call:
    scale = scale or head**-0.5
    return Call(
        *attention_tensors(draw, (length, head), (length, head), scale, logits), scale=scale
    )


def _conv(shape: tuple[int, int, int, int], tier: str = "smoke") -> Case:
    return Case("{}to{}-{}x{}".format(*shape), shape=shape, tier=tier, timed=tier == "full")


CONV_CASES = [
    _conv((1, 1, 1, 1)),
    _conv((96, 3, 9, 33)),  # the decoder's head
    _conv((128, 128, 16, 32)),  # whole tiles
    _conv((129, 130, 3, 37)),
    _conv((127, 17, 19, 27)),  # 513 pixels
    _conv((3, 40, 1, 67)),
    _conv((5, 4, 67, 1)),
    Case("long-sum", shape=(2051, 8, 2, 32), mean=1, bias=0.1),
    Case("zero-bias", bias=0),
    Case("large", size=2000),
    Case("tiny", size=0.02),
    *LAYOUTS,
]
FURTHER_CONV_CASES = [
    *layouts_and_state(shape=(8, 6, 6, 8)),
    guarded("5to7-9x11", shape=(5, 7, 9, 11)),
]
CONV_AXES = {"output": ("channel", "row", "column")}

CONV2D_K1 = Op(
    vae.conv2d_k1,
    functools.partial(conv_inputs, taps=1),
    [
        *CONV_CASES,
        Case("nan-pixel", nan=True),
        _conv((96, 192, 120, 208), "full"),
        _conv((128, 192, 120, 208), "full"),
        _conv((192, 384, 60, 104), "full"),
        _conv((384, 1152, 30, 52), "full"),
        _conv((384, 384, 30, 52), "full"),
        _conv((384, 192, 60, 104), "full"),
        _conv((192, 128, 120, 208), "full"),
        _conv((192, 96, 120, 208), "full"),
    ],
    CONV_AXES,
    conv_flops,
    further_cases=FURTHER_CONV_CASES,
)
CONV2D_K3 = Op(
    vae.conv2d_k3,
    functools.partial(conv_inputs, taps=3),
    [
        *CONV_CASES,
        _conv((384, 384, 30, 52), "full"),
        _conv((384, 384, 60, 104), "full"),
        _conv((192, 192, 120, 208), "full"),
        _conv((128, 128, 30, 52), "full"),
        _conv((96, 96, 120, 208), "full"),
        _conv((96, 96, 240, 416), "full"),
        _conv((96, 3, 240, 416), "full"),
    ],
    CONV_AXES,
    conv_flops,
    further_cases=FURTHER_CONV_CASES,
)
VAE_ATTENTION = Op(
    vae.vae_attention,
    vae_attention_inputs,
    [
        Case("256-d256", length=256, head=256, timed=True),
        Case("1-d32", length=1),
        Case("127-d384", length=127, head=384),
        Case("129-d40", length=129, head=40),
        Case("512-d32", length=512),
        Case("513-d32", length=513),
        Case("scale-0.1", scale=0.1),
        Case("high-logits", logits="high"),
        Case("low-logits", logits="low"),
        Case("rising-logits", length=300, logits="rising"),
        Case("long-sum", length=1100, logits="flat"),
        *LAYOUTS,
        Case("640-d384", length=640, head=384, tier="full", timed=True),
        Case("1560-d384", length=1560, head=384, tier="full", timed=True),
    ],
    flops=lambda call: 4 * len(call.args[0]) * call.args[1].numel(),
    further_cases=[*layouts_and_state(length=24, head=64), guarded("67-d40", length=67, head=40)],
    never_expanded=[2],  # with equal values, the weights would make no difference
)

test_conv2d_k1 = conformance(CONV2D_K1)
test_conv2d_k3 = conformance(CONV2D_K3)
test_vae_attention = conformance(VAE_ATTENTION)
