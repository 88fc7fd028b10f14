"""The `norm` suite: LayerNorm and RMSNorm, forward and backward."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from kernelrefs import norm
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import (
    LAYOUTS,
    Case,
    Conventions,
    Draw,
    Op,
    guarded,
    layouts_and_state,
)
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests


def activations(
    draw: Draw,
    shape: tuple[int, int] = (8, 256),
    size: float = 1,
    mean: float = 0.5,
    uneven: bool = False,
    special: bool = False,
) -> Tensor:
    """Draw x. `mean` is in units of `size`."""
    x = size * (draw.normal(*shape) + mean)
    if uneven:  # rows of unlike size, whose ends outweigh their starts
        rows, columns = shape
        x *= torch.logspace(-1, 1, rows)[:, None] * torch.linspace(1, 8, columns)
    if special:
        x[2] = 0
        x[5, -1] = torch.nan
    return x.to(draw.dtype)


def layer_norm_inputs(
    draw: Draw, weight: bool = True, bias: bool = True, eps: float = 1e-5, **options: Any
) -> Call:
    x = activations(draw, **options)
    gamma, beta = draw.rounded(1 + 0.3 * draw.normal(x.shape[1]), 0.3 * draw.normal(x.shape[1]))
    return Call(x, gamma if weight else None, beta if bias else None, eps=eps)


def rms_norm_inputs(
    draw: Draw, weight: bool = True, offset: float = 0.0, eps: float = 1e-5, **options: Any
) -> Call:
    x = activations(draw, **options)
    (gamma,) = draw.rounded(1 - offset + 0.3 * draw.normal(x.shape[1]))
    return Call(x, gamma if weight else None, eps=eps, offset=offset)


def with_gradient(inputs: Callable[..., Call], draw: Draw, **options: Any) -> Call:
    """Add an upstream gradient. It has a mean and follows x, so that no term of dx is small."""
    call = inputs(draw, **options)
    x = call.args[0].float()
    grad_out = draw.normal(*x.shape) + 0.25 + 0.25 * (x - x.mean(1, keepdim=True)).sign()
    return Call(*call.args, *draw.rounded(grad_out), **call.kwargs)


# Most widths are a power of two, so that a fault in padding does not hide what a case is for.
CASES = [
    Case("8x4096", shape=(8, 4096), timed=True),
    Case("1x257", shape=(1, 257)),
    Case("9x127", shape=(9, 127)),
    Case("8x4097", shape=(8, 4097), uneven=True),
    Case("eps-dominates", size=1e-3, eps=1e-6),
    Case("eps-0.1", eps=0.1),
    Case("large", size=300),  # the squares overflow float16
    Case("nonzero-mean", shape=(8, 100), mean=3),
    *LAYOUTS,
    Case("2048x4096", shape=(2048, 4096), tier="full", timed=True),
    Case("17x14336", shape=(17, 14336), tier="full"),
]
FORWARD_CASES = [Case("33x5", shape=(33, 5), draws=1), Case("zero-nan", special=True)]
BACKWARD_CASES = [Case("131x40", shape=(131, 40))]  # the gradient of a weight sums over rows
FURTHER_CASES = [
    *layouts_and_state(shape=(8, 128)),
    guarded("9x127", shape=(9, 127)),
    Case("zero-rows", check="zero-rows"),
]

LAYER_NORM_CASES = [
    *CASES,
    Case("no-bias", bias=False),
    Case("no-weight", weight=False, bias=False),
    # The mean of the squares, less the square of the mean, cancels. Half precision cannot hold x.
    Case("large-mean", mean=300, dtypes=[torch.float32]),
]
RMS_NORM_CASES = [*CASES, Case("no-weight", weight=False), Case("offset-1", offset=1.0)]

_OFFSET = {"a weight that has 1 added to it, as in Gemma": {"offset": 1.0}}
LAYER_NORM_CONVENTIONS: Conventions = {
    **_OFFSET,
    "the unbiased variance, which divides by n - 1": {"unbiased": True},
}
RMS_NORM_CONVENTIONS = {**_OFFSET, "a weight that has no offset added to it": {"offset": 0.0}}

LAYER_NORM = Op(
    norm.layer_norm,
    layer_norm_inputs,
    [*LAYER_NORM_CASES, *FORWARD_CASES],
    further_cases=FURTHER_CASES,
    conventions=LAYER_NORM_CONVENTIONS,
)
LAYER_NORM_BACKWARD = Op(
    norm.layer_norm_backward,
    functools.partial(with_gradient, layer_norm_inputs),
    [*LAYER_NORM_CASES, *BACKWARD_CASES],
    outputs={"dx": (), "dweight": ("column",), "dbias": ("column",)},
    further_cases=FURTHER_CASES,
    upstream=[3],
    overwritable=[3],
    conventions=LAYER_NORM_CONVENTIONS,
)
RMS_NORM = Op(
    norm.rms_norm,
    rms_norm_inputs,
    [*RMS_NORM_CASES, *FORWARD_CASES],
    further_cases=FURTHER_CASES,
    conventions=RMS_NORM_CONVENTIONS,
)
RMS_NORM_BACKWARD = Op(
    norm.rms_norm_backward,
    functools.partial(with_gradient, rms_norm_inputs),
    [*RMS_NORM_CASES, *BACKWARD_CASES],
    outputs={"dx": (), "dweight": ("column",)},
    further_cases=FURTHER_CASES,
    upstream=[2],
    overwritable=[2],
    conventions=RMS_NORM_CONVENTIONS,
)

test_layer_norm = conformance(LAYER_NORM)
test_layer_norm_backward = conformance(LAYER_NORM_BACKWARD)
test_rms_norm = conformance(RMS_NORM)
test_rms_norm_backward = conformance(RMS_NORM_BACKWARD)
