"""The `quant` suite: quantisation to int8 and fp8, and the scaled matmul."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kernelrefs import quant
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import LAYOUTS, Case, Draw, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests

FP8 = {"e4m3fn": torch.float8_e4m3fn, "e4m3fnuz": torch.float8_e4m3fnuz}
FORMATS = FP8 | {"int8": torch.int8}
BLOCK = 128

_RECIPROCAL = {"scales that are the reciprocals of these": {"reciprocal": True}}
_TRUNCATED = {"int8 rounded towards zero, and not to the nearest": {"truncate": True}}
CONVENTIONS = _RECIPROCAL | {"the bits of the other fp8 format": {"other_fp8": True}}
_MAXIMA: dict[str, dict[str, Any]] = {
    "a greatest code of 448, which is e4m3fn's": {"largest": 448},
    "a greatest code of 240, which is e4m3fnuz's": {"largest": 240},
    "a greatest code of 224, as vLLM has for e4m3fnuz": {"largest": 224},
}


def in_each(formats: dict[str, torch.dtype], cases: Sequence[Case]) -> list[Case]:
    """Repeat each case for each format, since a chip has only one of the two kinds of fp8."""
    return [case.variant(name, codes=dtype) for name, dtype in formats.items() for case in cases]


def _activations(draw: Draw, shape: tuple[int, int], size: float) -> Tensor:
    """Draw rows of unlike size that grow along their length, so that no two scales are alike."""
    rows, columns = shape
    sizes = torch.logspace(-0.5, 0.5, rows).roll(rows // 2)[:, None] * torch.linspace(
        0.5, 2, columns
    )
    return size * sizes * draw.normal(*shape)


def static_inputs(
    draw: Draw,
    codes: torch.dtype,
    shape: tuple[int, int] = (8, 200),
    size: float = 1,
    per: str = "tensor",
    headroom: float = 1.1,  # the range of the codes, over that of x
) -> Call:
    (x,) = draw.rounded(_activations(draw, shape, size))
    axes = {"tensor": (0, 1), "token": (1,), "channel": (0,)}[per]
    peaks = x.float().abs().amax(axes, keepdim=True)
    return Call(x, headroom * peaks / quant.limits(codes)[1], dtype=codes)


def dynamic_inputs(
    draw: Draw,
    codes: torch.dtype,
    shape: tuple[int, int] = (8, 200),
    size: float = 1,
    per: str = "token",
    group_size: int = BLOCK,
    special: str = "",
) -> Call:
    x = _activations(draw, shape, size)
    if special == "outliers":  # negative, and in the last partial tile
        x[:, -1] = -30 * x[:, -1].abs() - 10
    if special == "zeros":  # as a padded token is
        x[1] = 0
    group = group_size if per == "group" else None
    return Call(*draw.rounded(x), dtype=codes, per=per, group_size=group)


def _scales_of_zeros(call: Call) -> Tensor:
    """Find the scales whose elements are all zero. Libraries give those 0, 1 or a small number."""
    return (
        quant.largest_magnitudes(call.args[0], call.kwargs["per"], call.kwargs["group_size"]) == 0
    )


def _codes(draw: Draw, shape: tuple[int, int], dtype: torch.dtype, kind: str) -> Tensor:
    """`kind` is "normal", "extreme", "positive" or "small". Small fp8 codes are often subnormal."""
    largest = quant.limits(dtype)[1]
    values = draw.normal(*shape)
    if kind == "small":
        values *= 0.01 if dtype.is_floating_point else 2
    elif kind == "positive":
        values = largest * (0.5 + values / 8)
    else:
        values *= largest * (2 if kind == "extreme" else 0.25)
    return quant.quantize_static(values, torch.ones(()), dtype=dtype)


def _scales(draw: Draw, codes: Tensor, shape: tuple[int, int], size: float) -> Tensor:
    """Draw scales that are up to four times apart, and give the codes values of about `size`."""
    typical = codes.float().square().mean().sqrt().clamp(min=2**-10)
    return size / typical * 2 ** (2 * draw.uniform(*shape) - 1)


def matmul_inputs(
    draw: Draw,
    codes: torch.dtype,
    shape: tuple[int, int, int] = (20, 48, 144),  # M, N and K
    per: tuple[str, str] = ("row", "row"),  # for a and for b: "tensor" or "row"
    block_size: int | None = None,
    bias: bool = False,
    kind: str = "normal",
) -> Call:
    m, n, k = shape
    a, b = _codes(draw, (m, k), codes, kind), _codes(draw, (n, k), codes, kind)
    if block_size:
        groups = math.ceil(k / block_size)
        a_shape, b_shape = (m, groups), (math.ceil(n / block_size), groups)
    else:
        a_shape, b_shape = (m if per[0] == "row" else 1, 1), (n if per[1] == "row" else 1, 1)
    return Call(
        a,
        b,
        _scales(draw, a, a_shape, 1),
        _scales(draw, b, b_shape, k**-0.5),
        bias=draw.normal(n).to(draw.dtype) if bias else None,
        block_size=block_size,
        out_dtype=draw.dtype,
    )


def matmul_flops(call: Call) -> float:
    a, b, *_ = call.args
    return float(2 * len(a) * b.numel())


QUANTIZE_STATIC = Op(
    quant.quantize_static,
    static_inputs,
    in_each(
        FORMATS,
        [
            Case("tensor", shape=(9, 1031)),
            # Each format rounds this up, and from far past the tie.
            Case("tensor-1x1", shape=(1, 1), headroom=7.52),
            Case("token", per="token", shape=(33, 127)),
            Case("channel", per="channel", shape=(33, 127)),
            Case("saturating", headroom=0.1),
            Case("tiny", size=1e-4),  # the scale's reciprocal overflows float16
            *LAYOUTS,
            Case("2048x4096", shape=(2048, 4096), tier="full", timed=True),
        ],
    ),
    further_cases=in_each(
        FORMATS, [*layouts_and_state(shape=(8, 272)), guarded("9x127", shape=(9, 127))]
    ),
    conventions={**CONVENTIONS, **_TRUNCATED, **_MAXIMA, "a least code of -127": {"largest": 127}},
)

QUANTIZE_DYNAMIC = Op(
    quant.quantize_dynamic,
    dynamic_inputs,
    in_each(
        FORMATS,
        [
            Case("tensor", per="tensor", shape=(9, 1031)),
            Case("token", shape=(33, 127)),
            Case("token-1x1", shape=(1, 1)),
            Case("token-outliers", shape=(8, 1031), special="outliers"),
            Case("token-tiny", size=1e-4),
            Case("token-zeros", special="zeros"),
            Case("group-128", per="group", shape=(8, 384)),
            Case("group-32-partial", per="group", group_size=32, shape=(8, 200)),
            Case("group-zeros", per="group", shape=(8, 256), special="zeros"),
            *LAYOUTS,
            Case("token-2048x4096", shape=(2048, 4096), tier="full", timed=True),
            Case("group-128-512x7168", per="group", shape=(512, 7168), tier="full", timed=True),
        ],
    ),
    {"codes": ("token", "column"), "scale": ("token", "group")},
    further_cases=in_each(
        FORMATS,
        [
            *layouts_and_state(shape=(8, 272)),
            Case("state-tensor", check="state", per="tensor"),  # its maximum needs a workspace
            guarded("token", shape=(9, 127)),
            guarded("group", per="group", shape=(9, 200)),
        ],
    ),
    conventions={
        **_RECIPROCAL,
        **_TRUNCATED,
        **_MAXIMA,
        "a greatest code of 128": {"largest": 128},
    },
    unspecified={"scale": _scales_of_zeros},
)

SCALED_MATMUL = Op(
    quant.scaled_matmul,
    matmul_inputs,
    in_each(
        FORMATS,
        [
            Case("tensor", per=("tensor", "tensor")),
            Case("row-by-tensor", per=("row", "tensor")),
            Case("tensor-by-row", per=("tensor", "row"), bias=True),
            Case("row-bias", shape=(33, 129, 263), bias=True),
            Case("row-square", shape=(48, 48, 48)),  # one matrix's scales would fit the other
            Case("row-one-token", shape=(1, 272, 256)),
            Case("row-extreme-codes", kind="extreme"),
            Case("row-small-codes", kind="small"),
            Case("row-long-sum", shape=(8, 32, 4112), kind="positive"),
            Case("block", shape=(9, 256, 384), block_size=BLOCK),
            Case("block-partial", shape=(33, 144, 272), block_size=BLOCK),
            Case("block-bias", shape=(8, 128, 256), block_size=BLOCK, bias=True),
            *LAYOUTS,
            Case("row-1024x4096x4096", shape=(1024, 4096, 4096), tier="full", timed=True),
            Case(
                "block-128x2048x7168",
                shape=(128, 2048, 7168),
                block_size=BLOCK,
                tier="full",
                timed=True,
            ),
        ],
    ),
    flops=matmul_flops,
    further_cases=in_each(
        FORMATS,
        [
            *layouts_and_state(bias=True),
            guarded("row", shape=(9, 33, 71), bias=True),
            guarded("block", shape=(9, 131, 199), block_size=BLOCK),
        ],
    ),
    conventions=CONVENTIONS,
)

test_quantize_static = conformance(QUANTIZE_STATIC)
test_quantize_dynamic = conformance(QUANTIZE_DYNAMIC)
test_scaled_matmul = conformance(SCALED_MATMUL)
