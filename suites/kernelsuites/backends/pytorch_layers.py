"""Norms, RoPE, cross-entropy and the causal convolution from PyTorch's own ops, with autograd."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from kernelsuites.backends.autograd import conv1d_gradients_of, gradients_of


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float) -> Tensor:
    # In float32, since in half precision the error of dweight depends on the number of threads.
    weight, bias = (None if t is None else t.float() for t in (weight, bias))
    return functional.layer_norm(x.float(), x.shape[-1:], weight, bias, eps).to(x.dtype)


def rms_norm(x: Tensor, weight: Tensor | None, *, eps: float, offset: float) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], None if weight is None else weight + offset, eps)


def rope(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool) -> Tensor:
    """Multiply each pair, as a complex number, by that of the tables."""
    half = cos.shape[-1]
    turning, rest = x[..., : 2 * half].float(), x[..., 2 * half :]
    axis = -1 if interleaved else -2
    pairs = turning.unflatten(-1, (half, 2) if interleaved else (2, half))
    turned = (
        torch.complex(*pairs.unbind(axis)) * torch.complex(cos.float(), sin.float())[..., None, :]
    )
    joined = torch.stack([turned.real, turned.imag], axis).flatten(-2)
    return torch.cat([joined.to(x.dtype), rest], -1)


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float | None,
    z_loss: float,
) -> Tensor:
    # In float32, as models do: in half precision, PyTorch keeps rounded log-probabilities.
    scores = logits.float() if softcap is None else (logits.float() / softcap).tanh() * softcap
    loss = functional.cross_entropy(
        scores,
        target,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )
    if z_loss:
        is_kept = target != ignore_index
        penalty = z_loss * scores.logsumexp(-1).square() * is_kept
        if reduction != "none":
            penalty = penalty.sum() / (is_kept.sum() if reduction == "mean" else 1)
        loss = loss + penalty
    return loss.to(logits.dtype)


def causal_conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    *,
    activation: str | None,
    output_final_state: bool,
) -> tuple[Tensor, Tensor | None]:
    # In float32, since how PyTorch sums in half precision depends on the CPU.
    channels, taps = weight.shape
    if initial_state is None:
        padded = functional.pad(x.mT.float(), (taps - 1, 0))
    else:
        padded = torch.cat([initial_state, x.mT], -1).float()
    filters = weight[:, None].float().contiguous()
    offsets = None if bias is None else bias.float().contiguous()
    y = functional.conv1d(padded, filters, offsets, groups=channels)
    y = functional.silu(y) if activation else y
    return y.mT.to(x.dtype), padded[..., 1 - taps :].to(x.dtype) if output_final_state else None


layer_norm_backward = gradients_of(layer_norm, 3)
rms_norm_backward = gradients_of(rms_norm, 2)
rope_backward = gradients_of(rope, 1)
cross_entropy_backward = gradients_of(cross_entropy, 1)
causal_conv1d_backward = conv1d_gradients_of(causal_conv1d)
