"""What users hand over besides plain tensors: modules, containers, complex numbers and arrays."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
import torch
from benchmarks.audit.setups.common import Setup, in_float32, normal
from numpy.typing import NDArray
from torch import Tensor, bfloat16, float16, float32, nn
from torch.nn import functional as F

Array = NDArray[Any]
Module = TypeVar("Module", bound=nn.Module)


def seeded(module: Module, dtype: torch.dtype) -> Module:
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.2, generator=generator)
    return module.to(dtype).eval()


LINEAR = seeded(nn.Linear(96, 40), bfloat16)
UP, DOWN = nn.Linear(32, 96), nn.Linear(96, 32)
MLP = seeded(nn.Sequential(UP, nn.GELU(), DOWN), float32)
BATCH_NORM = seeded(nn.BatchNorm1d(40, eps=0.1), float32)


def linear(x: Tensor, layer: nn.Linear) -> Tensor:
    return (x.float() @ layer.weight.float().T + layer.bias.float()).to(x.dtype)


def complex_pair(generator: torch.Generator) -> tuple[Tensor, ...]:
    return tuple(torch.randn(2, 48, 48, generator=generator, dtype=torch.complex64))


def complex_matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch.complex(a.real @ b.real - a.imag @ b.imag, a.real @ b.imag + a.imag @ b.real)


def dft(x: Tensor) -> Tensor:
    length = x.shape[-1]
    turns = torch.outer(torch.arange(length), torch.arange(length // 2 + 1)) % length
    angles = turns.double() * (-2 * torch.pi / length)
    return torch.complex(x @ angles.cos().float(), x @ angles.sin().float())


def parts(generator: torch.Generator) -> tuple[list[Tensor]]:
    return (list(normal(bfloat16, *[(16, 100)] * 4)(generator)),)


def input_and_weights(generator: torch.Generator) -> tuple[Tensor, dict[str, Tensor | None]]:
    x, weight = normal(float16, (16, 100), (40, 100))(generator)
    return x, {"weight": weight, "bias": None}


def statistics(x: Tensor) -> dict[str, Tensor]:
    return {"mean": x.mean(-1), "variance": x.var(-1, correction=0)}


def statistics_by_hand(x: Tensor, *, divisor: int) -> dict[str, Tensor]:
    mean = x.sum(-1) / x.shape[-1]
    return {"variance": (x - mean[:, None]).square().sum(-1) / divisor, "mean": mean}


def arrays(generator: torch.Generator) -> tuple[Array, ...]:
    return tuple(x.numpy() for x in normal(float32, (32, 200))(generator))


def numpy_softmax(x: Array, *, axis: int = -1) -> Array:
    weights: Array = np.exp(x - x.max(axis, keepdims=True))
    weights /= weights.sum(axis, keepdims=True)
    return weights


SETUPS = [
    Setup(
        "a module without parameters",
        nn.GELU(),
        normal(float32, (32, 200)),
        correct={"by erf": lambda x: x / 2 * (1 + (x * 0.5**0.5).erf())},
        wrong={"by tanh": lambda x: F.gelu(x, approximate="tanh")},
    ),
    Setup(
        "nn.Linear",
        LINEAR,
        normal(bfloat16, (32, 96)),
        correct={"float32 inside": lambda x: linear(x, LINEAR)},
        wrong={"no bias": lambda x: x @ LINEAR.weight.T},
    ),
    Setup(
        "nn.Sequential",
        MLP,
        normal(float32, (64, 32)),
        correct={"by hand": lambda x: linear(F.gelu(linear(x, UP)), DOWN)},
        wrong={"SiLU for GELU": lambda x: DOWN(F.silu(UP(x)))},
    ),
    Setup(
        "a module with buffers",
        BATCH_NORM,
        normal(float32, (64, 40)),
        correct={"folded": lambda x: x * (BATCH_NORM.weight / 1.1**0.5) + BATCH_NORM.bias},
        wrong={"no epsilon": lambda x: x * BATCH_NORM.weight + BATCH_NORM.bias},
    ),
    Setup(
        "empty tensors",
        lambda x: x.softmax(-1),
        normal(bfloat16, (0, 200)),
        correct={"launches nothing": torch.empty_like},
        wrong={"returns one row": lambda x: x.new_zeros(1, 200)},
    ),
    Setup(
        "complex matmul",
        torch.matmul,
        complex_pair,
        correct={"four real products": complex_matmul},
        wrong={"conjugates an operand": lambda a, b: a @ b.conj()},
    ),
    Setup(
        "real in and complex out",
        torch.fft.rfft,
        normal(float32, (16, 128)),
        correct={"a product with a table": dft},
        wrong={"the inverse's sign": lambda x: dft(x).conj()},
    ),
    Setup(
        "a list of tensors",
        lambda xs: torch.stack(xs).sum(0),
        parts,
        correct={"float32 inside": lambda xs: torch.stack(xs[::-1]).float().sum(0).bfloat16()},
        wrong={"the last one lost": lambda xs: sum(xs[:-1])},
    ),
    Setup(
        "a list in and a list out",
        lambda xs: [x * x.sigmoid() for x in xs],
        parts,
        correct={"fused": lambda xs: [F.silu(x) for x in xs]},
        wrong={
            "the last one untouched": lambda xs: [*map(F.silu, xs[:-1]), xs[-1].clone()],
            "the last one missing": lambda xs: [F.silu(x) for x in xs[:-1]],
        },
    ),
    Setup(
        "a dict beside a tensor",
        lambda x, weights: F.linear(x, **weights),
        input_and_weights,
        correct={"float32 inside": lambda x, w: in_float32(F.linear)(x, w["weight"])},
        wrong={"the last term dropped": lambda x, w: x[:, :-1] @ w["weight"].T[:-1]},
    ),
    Setup(
        "a dict of outputs",
        statistics,
        normal(float32, (64, 200), mean=1),
        correct={"keys in another order": lambda x: statistics_by_hand(x, divisor=200)},
        wrong={
            "variance over n - 1": lambda x: statistics_by_hand(x, divisor=199),
            "a key missing": lambda x: {"mean": x.mean(-1)},
        },
    ),
    Setup(
        "None among the outputs",
        lambda x: (x * x.sigmoid(), None),
        normal(float16, (32, 200)),
        correct={"fused": lambda x: (F.silu(x), None)},
        wrong={"GELU": lambda x: (F.gelu(x), None), "no result": lambda x: (None, None)},
    ),
    Setup(
        "NumPy arrays in and out",
        lambda x: torch.softmax(x, -1),
        arrays,
        correct={"NumPy": numpy_softmax},
        wrong={"the other axis": lambda x: numpy_softmax(x, axis=0)},
    ),
    Setup(
        "tensors in and a NumPy array out",
        lambda x: torch.softmax(x, -1),
        normal(float32, (32, 200)),
        correct={"NumPy": lambda x: numpy_softmax(x.numpy())},
        wrong={"the other axis": lambda x: numpy_softmax(x.numpy(), axis=0)},
    ),
]
