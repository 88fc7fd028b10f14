"""The `fused` suite: add + RMSNorm, SwiGLU and GeGLU."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from kernelrefs import fused
from kernelsuites import backends
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import LAYOUTS, Case, Draw, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance, on_cases_of
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.engine.trial import Trial

SHAPES = [
    Case("32x4096", shape=(32, 4096), timed=True),
    Case("1x1", shape=(1, 1)),
    Case("1x257", shape=(1, 257)),
    Case("33x127", shape=(33, 127)),
    Case("9x4097", shape=(9, 4097)),
    Case("259x40", shape=(259, 40)),
    *LAYOUTS,
    Case("2048x4096", shape=(2048, 4096), tier="full", timed=True),
    Case("17x14336", shape=(17, 14336), tier="full"),
]
FURTHER_CASES = [
    *layouts_and_state(shape=(9, 520)),
    guarded("33x127", shape=(33, 127)),
    Case("zero-rows", check="zero-rows"),  # as when an expert is sent no token
]


def norm_inputs(
    draw: Draw,
    shape: tuple[int, int] = (12, 200),
    size: float = 0.5,
    mean: float = 0,
    eps: float = 1e-5,
    uneven: bool = False,
    special: bool = False,
) -> Call:
    x, residual = (size * draw.normal(*shape) + mean for _ in range(2))
    if uneven:  # rows of unlike size, whose ends outweigh their starts
        rows, columns = shape
        x *= torch.logspace(-1, 1, rows)[:, None] * torch.linspace(1, 8, columns)
    if special:
        x[2] = residual[2] = 0
        x[5, -1] = torch.nan
    return Call(*draw.rounded(x, residual, 1 + 0.3 * draw.normal(shape[1])), eps=eps)


def gate_inputs(
    draw: Draw,
    shape: tuple[int, int] = (12, 200),
    size: float = 0.5,
    mean: float = 0,
    special: bool = False,
) -> Call:
    gate = size * draw.normal(*shape) + mean
    up = 0.5 * draw.normal(*shape)
    if special:
        gate[1] = 0
        gate[2, 7] = up[3, 5] = torch.nan
        gate[4, :2] = 1
        up[4, 0] = torch.inf
        up[4, 1] = -torch.inf
    return Call(*draw.rounded(gate, up))


def silu_inputs(draw: Draw, **options: Any) -> Call:
    return Call(gate_inputs(draw, **options).args[0])


GATE_CASES = [
    *SHAPES,
    Case("wide-range", size=3),
    Case("large", size=60),  # exp overflows, and so does the cube in float16
    Case("tiny", size=2e-3),
    Case("negative", mean=-2),
    Case("zero-nan-inf", special=True),
]

RMSNORM_RESIDUAL = Op(
    fused.rmsnorm_residual,
    norm_inputs,
    [
        *SHAPES,
        Case("eps-dominates", size=1e-3),
        Case("eps-1e-6", size=1e-3, eps=1e-6),
        Case("eps-0.1", eps=0.1),
        Case("large", size=300),  # the squares overflow float16
        Case("nonzero-mean", shape=(8, 8200), mean=2),
        Case("uneven-rows", shape=(12, 1100), uneven=True),
        Case("zero-nan", special=True),
    ],
    further_cases=FURTHER_CASES,
)
SWIGLU = Op(fused.swiglu, gate_inputs, GATE_CASES, further_cases=FURTHER_CASES)
GEGLU = Op(fused.geglu, gate_inputs, GATE_CASES, further_cases=FURTHER_CASES)
SILU = Op(
    fused.silu, silu_inputs, [*SHAPES[:4], Case("large", size=60)], further_cases=FURTHER_CASES
)
MUL = Op(fused.mul, gate_inputs, SHAPES[:4], further_cases=FURTHER_CASES)

test_rmsnorm_residual = conformance(RMSNORM_RESIDUAL)
test_swiglu = conformance(SWIGLU)
test_geglu = conformance(GEGLU)
test_silu = conformance(SILU)
test_mul = conformance(MUL)


@on_cases_of(replace(SWIGLU, cases=SHAPES[:4]))
def test_swiglu_against_separate(case: Case, dtype: torch.dtype) -> None:
    """Hold fused and separate SwiGLU to one budget. One rounds once, and the other twice."""
    __tracebackhide__ = True
    swiglu, silu, mul = (backends.kernel(op, dtype) for op in ("swiglu", "silu", "mul"))

    def separate(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        product: torch.Tensor = mul.call(silu.function(gate), up)
        return product.to(gate.device)

    trial = Trial(SWIGLU, case, dtype)
    trial.check(swiglu)
    trial.check(backends.composed(separate, [silu, mul]))
