"""Sums, losses and scans. Most give one number, which cannot show its own noise."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from benchmarks.audit.setups.common import Arguments, Setup, in_float32, normal, one_by_one
from torch import Tensor, bfloat16, float32
from torch.nn import functional as F


def labelled(dtype: torch.dtype) -> Arguments:
    def arguments(generator: torch.Generator) -> tuple[Tensor, ...]:
        (logits,) = normal(dtype, (64, 1000))(generator)
        return logits, torch.randint(1000, (64,), generator=generator)

    return arguments


def losses(logits: Tensor, labels: Tensor, *, classes: int = 1000) -> Tensor:
    return logits[:, :classes].logsumexp(-1) - logits.gather(-1, labels[:, None])[:, 0]


def loss(logits: Tensor, labels: Tensor, *, classes: int = 1000) -> Tensor:
    return losses(logits, labels, classes=classes).mean()


def doubling_scan(x: Tensor) -> Tensor:
    """A parallel prefix sum, whose partial sums stay in the dtype of `x`."""
    step = 1
    while step < x.shape[-1]:
        x = x + F.pad(x[..., :-step], (step, 0))
        step *= 2
    return x


def running_sum(x: Tensor) -> Tensor:
    return torch.from_numpy(x.numpy().cumsum(-1))


SETUPS = [
    Setup(
        "sum of 65,536 in float32",
        torch.sum,
        normal(float32, (65536,)),
        correct={
            "NumPy": lambda x: torch.as_tensor(np.sum(x.numpy())),
            "256 atomic adds": lambda x: one_by_one(x.view(256, -1).sum(1)),
        },
        wrong={"the last block dropped": lambda x: x[:-256].sum()},
    ),
    Setup(
        "sum in bfloat16",
        torch.sum,
        normal(bfloat16, (65536,)),
        correct={"float32 inside": in_float32(lambda x: one_by_one(x.view(256, -1).sum(1)))},
        wrong={"sums magnitudes": lambda x: x.abs().sum()},
    ),
    Setup(
        "sum in bfloat16 with a mean",
        torch.sum,
        normal(bfloat16, (4096,), mean=1),
        correct={"float32 inside": in_float32(one_by_one)},
        wrong={"the last block dropped": lambda x: x[:-256].sum()},
    ),
    Setup(
        "dot of 4,096 in float32",
        torch.dot,
        normal(float32, (4096,), (4096,)),
        correct={"one accumulator": lambda a, b: one_by_one(a * b)},
        wrong={"the last block dropped": lambda a, b: a[:-32] @ b[:-32]},
    ),
    Setup(
        "dot of 4,096 in bfloat16",
        torch.dot,
        normal(bfloat16, (4096,), (4096,)),
        correct={"rounded products": lambda a, b: (a * b).sum()},
        wrong={"the first operand twice": lambda a, b: a @ a},
    ),
    Setup(
        "cross entropy in bfloat16",
        F.cross_entropy,
        labelled(bfloat16),
        correct={"float32 inside": in_float32(loss)},
        wrong={"the mean is over a padded batch": in_float32(lambda x, y: losses(x, y).sum() / 80)},
        within_rounding={"4% of the classes lost": in_float32(partial(loss, classes=960))},
    ),
    Setup(
        "cross entropy in float32",
        F.cross_entropy,
        labelled(float32),
        correct={"by logsumexp": loss},
        wrong={"4% of the classes lost": partial(loss, classes=960)},
    ),
    Setup(
        "cross entropy of each row, returned in float32",
        lambda logits, labels: F.cross_entropy(logits.float(), labels, reduction="none"),
        labelled(bfloat16),
        correct={"by logsumexp": lambda x, y: losses(x.float(), y)},
        wrong={"4% of the classes lost": lambda x, y: losses(x.float(), y, classes=960)},
    ),
    Setup(
        "cumsum in float32",
        lambda x: x.cumsum(-1),
        normal(float32, (16, 2048)),
        correct={"one accumulator": running_sum, "parallel": doubling_scan},
        wrong={"exclusive": lambda x: x.cumsum(-1) - x},
    ),
    Setup(
        "cumsum in bfloat16",
        lambda x: x.cumsum(-1),
        normal(bfloat16, (16, 2048)),
        correct={"float32 inside": in_float32(doubling_scan)},
        wrong={"no carry": lambda x: torch.cat([t.cumsum(-1) for t in x.split(1024, -1)], -1)},
        within_rounding={"partial sums in bfloat16": doubling_scan},
    ),
]
