"""aiter's Triton kernels for the norms, RoPE, the causal convolution and the delta rule."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.backends.aiter_calls import (
    need_dense_rows,
    need_power_of_two,
    need_same_strides,
    triton_op,
)
from kernelsuites.backends.autograd import gradients_of
from kernelsuites.backends.recurrent import both_conventions

_MOST_TAPS = 4


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float) -> Tensor:
    if weight is None or bias is None:
        raise Unsupported("aiter's layer norm needs a weight and a bias")
    need_dense_rows(x, weight, bias)
    out: Tensor = triton_op("normalization.norm.layer_norm")(x, weight, bias, eps)
    return out


def rms_norm(x: Tensor, weight: Tensor | None, *, eps: float, offset: float) -> Tensor:
    if weight is None or offset:
        raise Unsupported("aiter's Triton RMSNorm needs a weight, and adds no offset to it")
    need_dense_rows(x, weight)
    out: Tensor = triton_op("normalization.rmsnorm.rms_norm")(x, weight, eps)
    return out


layer_norm_backward = gradients_of(layer_norm, 3)
rms_norm_backward = gradients_of(rms_norm, 2)


def rope(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool) -> Tensor:
    return _turned(triton_op("rope.rope.rope_cached_fwd"), x, cos, sin, interleaved)


def rope_backward(
    x: Tensor, cos: Tensor, sin: Tensor, grad_out: Tensor, *, interleaved: bool
) -> Tensor:
    return _turned(triton_op("rope.rope.rope_cached_bwd"), grad_out, cos, sin, interleaved)


def _turned(
    kernel: Callable[..., Tensor], x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool
) -> Tensor:
    """aiter takes x as (tokens, batch, heads, D), and its tables as (tokens, 1, 1, R / 2)."""
    head = x.shape[-1]
    need_power_of_two("head size", head)
    need_same_strides(cos, sin)
    if cos.shape[-1] not in (head // 2, head // 4):
        raise Unsupported("aiter turns all of a head, or half of it")
    if cos.ndim > 2:
        raise Unsupported("aiter has one table for the whole batch")
    styles = triton_op("rope.rope.RotateStyle")
    out = kernel(
        x.transpose(0, 1),
        cos[:, None, None],
        sin[:, None, None],
        styles.GPTJ if interleaved else styles.NEOX,
        reuse_freqs_front_part=True,
        nope_first=False,
    )
    return out.transpose(0, 1)


def causal_conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    *,
    activation: str | None,
    output_final_state: bool,
) -> tuple[Tensor, Tensor | None]:
    """aiter takes the batch as packed sequences, and replaces the initial state with the final."""
    kernel = triton_op("conv.causal_conv1d.causal_conv1d_fn")
    (batch, tokens, channels), taps = x.shape, weight.shape[1]
    if taps > _MOST_TAPS:
        raise Unsupported(f"aiter's convolution has at most {_MOST_TAPS} taps")
    if batch > 1 and x.stride(0) != tokens * x.stride(1):
        raise Unsupported("aiter takes sequences that follow each other in memory")
    need_dense_rows(x, weight, bias)
    state = x.new_empty(batch, taps - 1, channels).mT
    if initial_state is not None:
        state.copy_(initial_state)
    numbers = torch.arange(batch + 1, dtype=torch.int32, device=x.device)
    out = kernel(
        x.flatten(0, 1).T,
        weight,
        bias,
        conv_states=state,
        query_start_loc=numbers * tokens,
        seq_lens_cpu=[tokens] * batch,
        cache_indices=numbers[:-1],
        has_initial_state=x.new_full((batch,), initial_state is not None, dtype=torch.bool),
        activation=activation,
    )
    return out.T.unflatten(0, (batch, tokens)), state if output_final_state else None


def gated_delta_rule(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
    kernel = triton_op("gated_delta_net.gated_delta_rule.fused_recurrent_gated_delta_rule")
    return both_conventions(kernel)(*inputs, decay_first=decay_first)
