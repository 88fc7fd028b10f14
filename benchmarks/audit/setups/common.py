"""What a set-up is, and the few ways of making arguments and kernels that all topics share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from kernelsuites import assert_close, precision

Kernel = Callable[..., Any]
Arguments = Callable[[torch.Generator], tuple[Any, ...]]


@dataclass(frozen=True)
class Setup:
    """The parts of `assert_close(kernel(*args), reference, *args)`.

    A kernel may overwrite its arguments, so each one needs arguments of its own.
    """

    name: str
    reference: Kernel
    arguments: Arguments
    correct: Mapping[str, Kernel]
    wrong: Mapping[str, Kernel]
    within_rounding: Mapping[str, Kernel] = field(default_factory=dict)  # either verdict will do
    precision: str = ""  # what the caller would declare

    def check(self, kernel: Kernel, seed: int) -> float:
        arguments = self.arguments(torch.Generator().manual_seed(seed))
        with precision(self.precision) if self.precision else nullcontext():
            return assert_close(kernel(*arguments), self.reference, *arguments)


def normal(
    dtype: torch.dtype, *shapes: tuple[int, ...], mean: float = 0, scale: float = 1
) -> Arguments:
    """One normally distributed tensor for each shape."""

    def arguments(generator: torch.Generator) -> tuple[Tensor, ...]:
        draws = (torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes)
        return tuple((draw * scale + mean).to(dtype) for draw in draws)

    return arguments


def in_float32(op: Kernel) -> Kernel:
    """`op` as a fused kernel computes it: widened on loading, and rounded once on storing."""

    def kernel(*args: Tensor) -> Any:
        result = op(*(x.float() if x.is_floating_point() else x for x in args))
        if isinstance(result, tuple):
            return tuple(part.to(args[0].dtype) for part in result)
        return result.to(args[0].dtype)

    return kernel


def with_last_column(x: Tensor, *, times: float) -> Tensor:
    return torch.cat([x[..., :-1], x[..., -1:] * times], -1)


def one_by_one(terms: Tensor) -> Tensor:
    """The sum over the first axis in one accumulator. torch's own cumsum keeps a wider one."""
    return torch.as_tensor(terms.numpy().cumsum(0)[-1])
