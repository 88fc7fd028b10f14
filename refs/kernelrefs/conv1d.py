"""The short causal convolution of Mamba and linear attention, and its gradients.

x is (batch, tokens, channels), and weight is (channels, taps), whose last tap meets the present
token. A state is (batch, channels, taps - 1): the tokens that came before, the oldest first.
The suites use `flipped` only to recognise another convention.
"""

from __future__ import annotations

import torch
from torch import Tensor

from kernelrefs.fused import silu
from kernelrefs.steps import sum_along, wide


def causal_conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    *,
    activation: str | None,
    output_final_state: bool,
    flipped: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Return the output, and the final state if asked. `activation` is None or "silu"."""
    history = _history(x, weight, initial_state)
    y = _convolve(history, weight.flip(1) if flipped else weight, bias)
    final_state = history[:, x.shape[1] :].mT if output_final_state else None
    return silu(y) if activation else y, final_state


def causal_conv1d_backward(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    grad_out: Tensor,
    grad_final_state: Tensor | None,
    *,
    activation: str | None,
    flipped: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    """Return the gradients of x, weight, bias and initial_state."""
    tokens, taps = x.shape[1], weight.shape[1]
    history = _history(x, weight, initial_state)
    weight = weight.flip(1) if flipped else weight
    if activation:
        y = _convolve(history, weight, bias)
        gate = torch.sigmoid(y)
        grad_out = grad_out * (gate * (1 + y * (1 - gate)))

    dhistory = torch.zeros_like(wide(history))
    for tap in range(taps):
        dhistory[:, tap : tap + tokens] += grad_out * weight[:, tap]
    dhistory = dhistory.to(x.dtype)
    if grad_final_state is not None:
        dhistory[:, tokens:] += grad_final_state.mT

    products = (grad_out * history[:, tap : tap + tokens] for tap in range(taps))
    dweight = torch.stack([_over_tokens(product) for product in products], 1)
    return (
        dhistory[:, taps - 1 :],
        dweight.flip(1) if flipped else dweight,
        None if bias is None else _over_tokens(grad_out),
        None if initial_state is None else dhistory[:, : taps - 1].mT,
    )


def _history(x: Tensor, weight: Tensor, initial_state: Tensor | None) -> Tensor:
    """Put the state, or zeros, before the tokens."""
    if initial_state is None:
        initial_state = x.new_zeros(len(x), len(weight), weight.shape[1] - 1)
    return torch.cat([initial_state.mT, x], 1)


def _convolve(history: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    windows = history.unfold(1, weight.shape[1], 1)
    y = sum_along(windows * weight, -1).to(history.dtype)
    return y if bias is None else y + bias


def _over_tokens(x: Tensor) -> Tensor:
    """Sum over each sequence, and then over the batch."""
    return sum_along(sum_along(x, 1).to(x.dtype), 0).to(x.dtype)
