"""The backward op of a backend whose attention is differentiable."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor


def backward_of(attention: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, ...]]:
    def backward(
        q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, grad_out: Tensor, **options: object
    ) -> tuple[Tensor, ...]:
        leaves = [x.detach().requires_grad_() for x in (q, k, v)]
        return torch.autograd.grad(attention(*leaves, block_mask, **options), leaves, grad_out)

    return backward
