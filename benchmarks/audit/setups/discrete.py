"""Outputs that jump: indices, masks and quantised values, where a tie may fall either way."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from benchmarks.audit.setups.common import Setup, normal
from torch import Tensor, bfloat16, float8_e4m3fn, float32

Rounding = Callable[[Tensor], Tensor]


def tied(generator: torch.Generator) -> tuple[Tensor]:
    """Halves, so that many rows hold their largest values more than once."""
    return ((torch.randn(64, 200, generator=generator) * 2).round().div(2).bfloat16(),)


def top_from_the_right(x: Tensor, *, skip: int = 0) -> tuple[Tensor, Tensor]:
    values, indices = x.flip(-1).sort(dim=-1, descending=True, stable=True)
    return values[:, skip : skip + 4], x.shape[-1] - 1 - indices[:, skip : skip + 4]


def top_from_the_left(x: Tensor, *, first_index: int = 0) -> tuple[Tensor, Tensor]:
    values, indices = x.sort(dim=-1, descending=True, stable=True)
    return values[:, :4], indices[:, :4] + first_index


def token_ids(generator: torch.Generator) -> tuple[Tensor]:
    return (torch.randint(16, (1000,), generator=generator),)


def half_away_from_zero(x: Tensor) -> Tensor:
    return (x.abs() + 0.5).floor() * x.sign()


def int8_reference(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.float().abs().amax(-1, keepdim=True) / 127
    return (x.float() / scale).round().clamp(-127, 127).to(torch.int8), scale


def int8_kernel(
    x: Tensor, *, rounding: Rounding = torch.round, levels: int = 127
) -> tuple[Tensor, Tensor]:
    largest = x.float().abs().amax(-1, keepdim=True)
    steps = rounding(x.float() * (levels / largest))
    return steps.clamp(-127, 127).to(torch.int8), largest / levels


def static_int8(x: Tensor, *, rounding: Rounding = torch.round, scale: float = 1 / 32) -> Tensor:
    return rounding(x / scale).clamp(-128, 127).to(torch.int8)


def fake_quantise(x: Tensor, *, rounding: Rounding = torch.round, levels: int = 127) -> Tensor:
    scale = x.abs().amax(-1, keepdim=True) / levels
    return rounding(x / scale) * scale


def fake_quantise_by_reciprocal(x: Tensor) -> Tensor:
    steps, scale = int8_kernel(x)
    return (steps * scale).to(x.dtype)


def widened_half(generator: torch.Generator) -> tuple[Tensor]:
    """Activations that were once bfloat16, whose quotients often land on a tie."""
    return (torch.randn(64, 512, generator=generator).bfloat16().float(),)


def fp8_reference(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.float().abs().amax(-1, keepdim=True) / 448
    return (x.float() / scale).clamp(-448, 448).to(float8_e4m3fn), scale


def fp8_kernel(
    x: Tensor, *, rounding: Rounding = torch.clone, top: int = 448
) -> tuple[Tensor, Tensor]:
    largest = x.float().abs().amax(-1, keepdim=True)
    scaled = (x.float() * (top / largest)).clamp(-448, 448)
    return rounding(scaled).to(float8_e4m3fn), largest / top


def three_bits(x: Tensor, *, carry: int) -> Tensor:
    """Add `carry` to the bits of a float32, and cut it to the three fraction bits of fp8."""
    return ((x.view(torch.int32) + carry) & ~0xFFFFF).view(float32)


SETUPS = [
    Setup(
        "argmax with ties",
        lambda x: x.argmax(-1),
        tied,
        correct={
            "first of a tie": lambda x: top_from_the_left(x)[1][:, 0],
            "last of a tie": lambda x: top_from_the_right(x)[1][:, 0],
        },
        wrong={
            "off by one": lambda x: (x.argmax(-1) + 1) % 200,
            "the first tile only": lambda x: x[:, :128].argmax(-1),
        },
    ),
    Setup(
        "argmax without ties",
        lambda x: x.argmax(-1),
        normal(float32, (64, 200)),
        correct={"by sorting": lambda x: top_from_the_right(x)[1][:, 0]},
        wrong={"the runner-up": lambda x: top_from_the_right(x)[1][:, 1]},
    ),
    Setup(
        "top-k values",
        lambda x: x.topk(4).values,
        normal(bfloat16, (64, 200)),
        correct={"by sorting": lambda x: top_from_the_right(x)[0]},
        wrong={"ascending": lambda x: x.topk(4).values.flip(-1)},
    ),
    Setup(
        "top-k with ties",
        lambda x: x.topk(4),
        tied,
        correct={"first of a tie": top_from_the_left, "last of a tie": top_from_the_right},
        wrong={
            "indices off by one": partial(top_from_the_left, first_index=1),
            "skips the largest": partial(top_from_the_right, skip=1),
        },
    ),
    Setup(
        "a histogram of integers",
        lambda ids: torch.bincount(ids, minlength=16),
        token_ids,
        correct={"by comparing": lambda ids: (ids[:, None] == torch.arange(16)).sum(0)},
        wrong={"the last one lost": lambda ids: torch.bincount(ids[:-1], minlength=16)},
    ),
    Setup(
        "a boolean mask",
        lambda x: x > x.mean(-1, keepdim=True),
        normal(float32, (64, 200)),
        correct={"without dividing": lambda x: x * 200 > x.sum(-1, keepdim=True)},
        wrong={"against zero": lambda x: x > 0},
    ),
    Setup(
        "int8 quantisation by row",
        int8_reference,
        normal(bfloat16, (64, 512)),
        correct={
            "by the reciprocal": int8_kernel,
            "ties away from zero": partial(int8_kernel, rounding=half_away_from_zero),
        },
        wrong={
            "truncates": partial(int8_kernel, rounding=torch.trunc),
            "128 levels": partial(int8_kernel, levels=128),
        },
    ),
    Setup(
        "int8 quantisation with a fixed scale",
        static_int8,
        widened_half,
        correct={"ties away from zero": partial(static_int8, rounding=half_away_from_zero)},
        wrong={
            "truncates": partial(static_int8, rounding=torch.trunc),
            "scale 3% too large": partial(static_int8, scale=1 / 31),
        },
    ),
    Setup(
        "fp8 quantisation by row",
        fp8_reference,
        normal(bfloat16, (64, 512)),
        correct={
            "by the reciprocal": fp8_kernel,
            "ties away from zero": partial(fp8_kernel, rounding=partial(three_bits, carry=0x80000)),
        },
        wrong={
            "truncates": partial(fp8_kernel, rounding=partial(three_bits, carry=0)),
            "another format's largest value": partial(fp8_kernel, top=240),
        },
    ),
    Setup(
        "quantise then dequantise in float32",
        fake_quantise,
        widened_half,
        correct={"itself": fake_quantise, "by the reciprocal": fake_quantise_by_reciprocal},
        wrong={
            "truncates": partial(fake_quantise, rounding=torch.trunc),
            "63 levels": partial(fake_quantise, levels=63),
        },
    ),
    Setup(
        "quantise then dequantise in bfloat16",
        fake_quantise,
        normal(bfloat16, (64, 512)),
        correct={"itself": fake_quantise, "by the reciprocal": fake_quantise_by_reciprocal},
        wrong={"15 levels": partial(fake_quantise, levels=15)},
        within_rounding={"truncates": partial(fake_quantise, rounding=torch.trunc)},
    ),
]
