"""Matrix products and attention, in every precision from 8 bits up."""

from __future__ import annotations

from functools import partial

import torch
from benchmarks.audit.setups.common import Setup, in_float32, normal, one_by_one, with_last_column
from torch import Tensor, bfloat16, float8_e4m3fn, float32
from torch.nn import functional as F


def split_k(a: Tensor, b: Tensor, *, accumulator: torch.dtype = float32) -> Tensor:
    total = torch.zeros(len(a), b.shape[1], dtype=accumulator)
    for left, right in zip(a.float().split(32, 1), b.float().split(32), strict=True):
        total = (total + left @ right).to(accumulator)
    return total.to(a.dtype)


def to_tf32(x: Tensor) -> Tensor:
    """Round float32 to ten bits of fraction."""
    return ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(float32)


def tf32_matmul(a: Tensor, b: Tensor) -> Tensor:
    return to_tf32(a) @ to_tf32(b)


def float_matmul(a: Tensor, b: Tensor) -> Tensor:
    return a.float() @ b.float()


def int8_arguments(generator: torch.Generator) -> tuple[Tensor, ...]:
    a = torch.randint(-127, 128, (32, 256), generator=generator, dtype=torch.int8)
    b = torch.randint(-127, 128, (256, 48), generator=generator, dtype=torch.int8)
    return a, b, torch.rand(48, generator=generator) / 100 + 0.001


def fp8_arguments(generator: torch.Generator) -> tuple[Tensor, ...]:
    a, b = normal(float8_e4m3fn, (32, 256), (256, 48))(generator)
    return a, b, torch.rand(48, generator=generator) + 0.5


def scaled_matmul(a: Tensor, b: Tensor, scale: Tensor) -> Tensor:
    return a.to(scale.dtype) @ b.to(scale.dtype) * scale


def scaled_split_k(a: Tensor, b: Tensor, scale: Tensor) -> Tensor:
    return split_k(a.float(), b.float()) * scale


def attention(q: Tensor, k: Tensor, v: Tensor, *, lookahead: int = 0) -> Tensor:
    scores: Tensor = q @ k.mT * q.shape[-1] ** -0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1 + lookahead)
    return scores.masked_fill(future, -torch.inf).softmax(-1) @ v


def sdpa(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


QKV = normal(bfloat16, *[(2, 2, 128, 64)] * 3)
SCALING_BUGS = {
    "a column 20% too large": lambda *args: with_last_column(scaled_matmul(*args), times=1.2),
    "5% too large": lambda *args: scaled_matmul(*args) * 1.05,
}

SETUPS = [
    Setup(
        "matmul in float32 at K = 4,096",
        torch.matmul,
        normal(float32, (32, 4096), (4096, 48)),
        correct={"split K": split_k},
        wrong={"undeclared TF32": tf32_matmul},
    ),
    Setup(
        "matmul in declared TF32",
        torch.matmul,
        normal(float32, (32, 4096), (4096, 48)),
        correct={"TF32": tf32_matmul, "float32": split_k},
        wrong={"the last term dropped": lambda a, b: tf32_matmul(a[:, :-1], b[:-1])},
        precision="tf32",
    ),
    Setup(
        "matmul in bfloat16 at K = 4,096",
        torch.matmul,
        normal(bfloat16, (32, 4096), (4096, 48)),
        correct={"split K": split_k},
        wrong={"a bfloat16 accumulator": partial(split_k, accumulator=bfloat16)},
    ),
    Setup(
        "matmul in float32 at K = 65,536",
        torch.matmul,
        normal(float32, (8, 65536), (65536, 8)),
        correct={"one accumulator": lambda a, b: one_by_one(a.T[:, :, None] * b[:, None])},
        wrong={"the last term dropped": lambda a, b: a[:, :-1] @ b[:-1]},
    ),
    Setup(
        "matmul of float32 that is declared to run in bfloat16",
        torch.matmul,
        normal(float32, (32, 256), (256, 48)),
        correct={"rounded operands": lambda a, b: float_matmul(a.bfloat16(), b.bfloat16())},
        wrong={"a column 20% too large": lambda a, b: with_last_column(a @ b, times=1.2)},
        precision="bfloat16",
    ),
    Setup(
        "bfloat16 in and float32 out, against a reference that calls float()",
        float_matmul,
        normal(bfloat16, (32, 256), (256, 48)),
        correct={"split K": lambda a, b: split_k(a.float(), b.float())},
        wrong={
            "output rounded to bfloat16": lambda a, b: (a @ b).float(),
            "the last term dropped": lambda a, b: float_matmul(a[:, :-1], b[:-1]),
        },
    ),
    Setup(
        "int8 scaled matmul",
        scaled_matmul,
        int8_arguments,
        correct={"int32 accumulator": lambda a, b, scale: (a.int() @ b.int()) * scale},
        wrong={"int16 accumulator": lambda a, b, s: (a.int() @ b.int()).short() * s} | SCALING_BUGS,
    ),
    Setup(
        "fp8 scaled matmul to float32",
        scaled_matmul,
        fp8_arguments,
        correct={"split K": scaled_split_k},
        wrong=SCALING_BUGS,
    ),
    Setup(
        "fp8 scaled matmul whose reference ends in a cast to bfloat16",
        lambda a, b, scale: (float_matmul(a, b) * scale).to(bfloat16),
        fp8_arguments,
        correct={"split K": lambda *args: scaled_split_k(*args).bfloat16()},
        wrong={"5% too large": lambda *args: (scaled_matmul(*args) * 1.05).bfloat16()},
    ),
    Setup(
        "attention against SDPA",
        sdpa,
        QKV,
        correct={"eager": attention, "float32 inside": in_float32(attention)},
        wrong={"sees one key ahead": partial(attention, lookahead=1)},
    ),
    Setup(
        "attention against a reference that calls float()",
        lambda q, k, v: attention(q.float(), k.float(), v.float()).to(q.dtype),
        QKV,
        correct={"eager": attention, "SDPA": sdpa},
        wrong={"scale 5% too large": lambda q, k, v: sdpa(q * 1.05, k, v)},
    ),
]
