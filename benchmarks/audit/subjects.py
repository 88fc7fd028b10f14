"""A kernel under audit, and the habits that kernels of all families share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import Op

TILE = 32
PLAIN = "in float32, rounded once"


class Switch:
    """`how("name")` is true inside a kernel when that switch is the one that is on."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.was_read = name == PLAIN

    def __call__(self, name: str) -> bool:
        self.was_read |= name == self.name
        return name == self.name


@dataclass(frozen=True)
class Subject:
    op: Op
    kernel: Callable[..., Any]
    how: Switch
    is_bug: bool
    budget_factor: float = 1  # as a backend would declare it

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = Call(*args, **kwargs)
        if self.how("strides ignored"):
            call = call.map(_as_if_contiguous)
        return call.to(functools.partial(self.kernel, self.how))


def subjects(
    op: Op, kernel: Callable[..., Any], *, bugs: Iterable[str], variants: Iterable[str]
) -> Iterator[Subject]:
    yield from (Subject(op, kernel, Switch(name), is_bug=True) for name in bugs)
    # With no switch on too, or a bug could seem caught because the kernel around it is wrong.
    yield from (Subject(op, kernel, Switch(name), is_bug=False) for name in (PLAIN, *variants))


def also_on(op: Op, name: str) -> Op:
    """Add one of the op's checks of layouts or memory, for a bug that values cannot show."""
    (case,) = (case for case in op.further_cases if case.name == name)
    return replace(op, cases=[*op.cases, case])


def _as_if_contiguous(x: Tensor) -> Tensor:
    return x.as_strided(x.shape, torch.empty(x.shape, device="meta").stride())


def tiles(length: int, size: int = TILE) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def rounded(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype).float()


def one_by_one(terms: Tensor, accumulator: torch.dtype) -> Tensor:
    """Sum along the first axis."""
    total = torch.zeros(terms.shape[1:])
    for term in terms:
        total = rounded(total + term, accumulator)
    return total


def store(how: Switch, x: Tensor, dtype: torch.dtype) -> Tensor:
    if how("last partial tile not stored"):
        x = x.clone()
        x[..., x.shape[-1] // TILE * TILE :] = 0
    if how("truncating store") and dtype == torch.bfloat16:
        x = (x.contiguous().view(torch.int32) & -(1 << 16)).view(torch.float32)
    return (x if how("float32 output") else x.to(dtype)).contiguous()


def dot(how: Switch, a: Tensor, b: Tensor) -> Tensor:
    """a @ b in float32, a tile of the sum at a time."""
    dtype, a, b = a.dtype, a.float(), b.float()
    if how("TF32, undeclared"):
        a, b = ((x.contiguous().view(torch.int32) & -(1 << 13)).view(torch.float32) for x in (a, b))
    parts = tiles(len(b), 1 if how("one term at a time") and dtype == torch.float32 else TILE)
    if how("last partial tile of the sum dropped"):
        parts = parts[: len(b) // TILE]
    if how("sum in reverse"):
        parts.reverse()
    if how("split K"):
        sums = (a[:, half] @ b[half] for half in tiles(len(b), len(b) // 2 + 1))
        return functools.reduce(torch.add, sums)
    total = a.new_zeros(len(a), b.shape[1])
    for part in parts:
        total += a[:, part] @ b[part]
        if how("half-precision accumulator"):
            total = rounded(total, dtype)
    return total
