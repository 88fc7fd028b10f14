"""The backward ops of a backend whose forward ops are differentiable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Gradients = tuple[Tensor | None, ...]


def gradients_of(forward: Callable[..., Tensor], count: int) -> Callable[..., Gradients]:
    """Make an op that takes an upstream gradient after `forward`'s inputs.

    It returns the gradients of the first `count` inputs, with None for an input that is None.
    """

    def backward(*arguments: Any, **options: object) -> Gradients:
        *inputs, grad_out = arguments
        leaves = _leaves(inputs[:count])
        return _gradients([forward(*leaves, *inputs[count:], **options)], leaves, [grad_out])

    return backward


def backward_of(attention: Callable[..., Tensor]) -> Callable[..., Gradients]:
    """Make the op that returns the gradients of q, k and v."""
    return gradients_of(attention, 3)


def conv1d_gradients_of(causal_conv1d: Callable[..., Any]) -> Callable[..., Gradients]:
    """Make `causal_conv1d_backward`, in which the final state may have a gradient too."""

    def backward(*arguments: Any, activation: str | None) -> Gradients:
        *inputs, grad_out, grad_final_state = arguments
        leaves, has_state = _leaves(inputs), grad_final_state is not None
        y, state = causal_conv1d(*leaves, activation=activation, output_final_state=has_state)
        if has_state:
            return _gradients([y, state], leaves, [grad_out, grad_final_state])
        return _gradients([y], leaves, [grad_out])

    return backward


def _leaves(inputs: Sequence[Tensor | None]) -> list[Tensor | None]:
    return [None if x is None else x.detach().requires_grad_() for x in inputs]


def _gradients(
    outputs: Sequence[Tensor], leaves: Sequence[Tensor | None], upstream: Sequence[Tensor]
) -> Gradients:
    found = iter(torch.autograd.grad(outputs, [x for x in leaves if x is not None], upstream))
    return tuple(None if x is None else next(found) for x in leaves)
