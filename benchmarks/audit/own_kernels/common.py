"""What an entry is, and how plain functions become a fused kernel with a backward pass."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from kernelsuites import kernel_test

Kernel = Callable[..., Any]
Inputs = dict[str, Any]
Gradients = dict[str, Tensor]


@dataclass(frozen=True)
class OwnKernel:
    """The parts of `kernel_test(kernel, reference, inputs, **options)`."""

    name: str
    kernel: Kernel
    reference: Kernel
    inputs: Any  # a function of `draw`, or the short form
    options: Mapping[str, Any] = field(default_factory=dict)  # never a hint at the bug
    caught_by: str = ""  # the kind of check that must object; empty for a correct kernel

    @property
    def test_name(self) -> str:
        return "test_" + re.sub(r"\W+", "_", self.name)

    def as_test(self, **options: Any) -> Callable[..., None]:
        return kernel_test(self.kernel, self.reference, self.inputs, **self.options, **options)


def is_float(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def widened(inputs: Inputs) -> Inputs:
    return {name: value.float() if is_float(value) else value for name, value in inputs.items()}


def fused(op: Kernel) -> Kernel:
    """`op` in float32, with each output rounded once to the dtype of the first float input."""

    def kernel(**inputs: Any) -> Any:
        dtype = next(value.dtype for value in inputs.values() if is_float(value))
        result = op(**widened(inputs))
        if isinstance(result, dict):
            return {name: part.to(dtype) for name, part in result.items()}
        if isinstance(result, tuple):
            return tuple(part.to(dtype) for part in result)
        return result.to(dtype)

    return kernel


class HandWritten(torch.autograd.Function):
    """Joins a forward pass to a backward pass, which recomputes what it needs from the inputs."""

    @staticmethod
    def forward(ctx: Any, forward: Kernel, backward: Kernel, inputs: Inputs, *floats: Any) -> Any:
        ctx.backward_pass, ctx.inputs = backward, inputs
        return forward(**inputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        gradients = ctx.backward_pass(*upstream, **ctx.inputs)
        names = [name for name, value in ctx.inputs.items() if is_float(value)]
        return None, None, None, *(gradients.get(name) for name in names)


def with_backward(forward: Kernel, backward: Callable[..., Gradients]) -> Kernel:
    """`backward` takes the upstream gradients, then the inputs as keywords."""
    apply: Kernel = HandWritten.apply

    def kernel(**inputs: Any) -> Any:
        return apply(forward, backward, inputs, *filter(is_float, inputs.values()))

    return kernel


def fused_pair(forward: Kernel, backward: Callable[..., Gradients]) -> Kernel:
    """Both passes in float32. Autograd rounds each gradient to its input's dtype."""

    def wide_backward(*upstream: Tensor, **inputs: Any) -> Gradients:
        return backward(*(gradient.float() for gradient in upstream), **widened(inputs))

    return with_backward(fused(forward), wide_backward)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
