"""flash-linear-attention's delta rules, norms, rotary, cross-entropy and causal convolution."""

from __future__ import annotations

import importlib
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from kernelgrid import Unsupported
from kernelsuites import triton_cpu
from kernelsuites.backends.autograd import conv1d_gradients_of, gradients_of
from kernelsuites.backends.recurrent import both_conventions, only_decay_first

DEVICE = "cpu" if triton_cpu.enable_if_interpreted() else "cuda"

# Only now, since fla looks for its device when it is imported.
_delta_rules = importlib.import_module("fla.ops.gated_delta_rule")
_norms = importlib.import_module("fla.modules.norm.layernorm")
_rotary = importlib.import_module("fla.modules.rotary")
_losses = importlib.import_module("fla.modules.fused_cross_entropy")
_convolutions = importlib.import_module("fla.modules.causal_conv1d")

gated_delta_rule = both_conventions(_delta_rules.fused_recurrent_gated_delta_rule)
chunked_gated_delta_rule = only_decay_first(_delta_rules.chunk_gated_delta_rule)


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float) -> Any:
    return _norms.layer_norm(x, weight, bias, eps=eps)


def rms_norm(x: Tensor, weight: Tensor | None, *, eps: float, offset: float) -> Any:
    if offset:
        raise Unsupported("fla's RMSNorm has no offset")
    return _norms.rms_norm(x, weight, None, eps=eps)


def rope(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool) -> Any:
    if cos.dtype != x.dtype:
        raise Unsupported("fla's rotary takes tables in x's dtype")
    if cos.ndim == 2:
        return _rotary.rotary_embedding(x, cos, sin, interleaved)
    # There is one table, in which each sequence may start where it likes.
    starts = torch.arange(len(x), device=x.device) * x.shape[1]
    cos, sin = cos.flatten(0, 1), sin.flatten(0, 1)
    return _rotary.rotary_embedding(x, cos, sin, interleaved, seqlen_offsets=starts)


def cross_entropy(
    logits: Tensor, target: Tensor, *, softcap: float | None, z_loss: float, **options: Any
) -> Any:
    loss = _losses.FusedCrossEntropyLoss(
        logit_softcapping=softcap, lse_square_scale=z_loss, **options
    )
    return loss(logits, target).to(logits.dtype)


def causal_conv1d(
    x: Tensor, weight: Tensor, bias: Tensor | None, initial_state: Tensor | None, **options: Any
) -> tuple[Tensor, Tensor | None]:
    """A state of fla's holds one more token, the oldest, which no tap meets."""
    state = None if initial_state is None else pad(initial_state, (1, 0))
    y, state = _convolutions.causal_conv1d(x, weight, bias, initial_state=state, **options)
    return y, None if state is None else state[..., 1:]


layer_norm_backward = gradients_of(layer_norm, 3)
rms_norm_backward = gradients_of(rms_norm, 2)
rope_backward = gradients_of(rope, 1)
cross_entropy_backward = gradients_of(cross_entropy, 1)
causal_conv1d_backward = conv1d_gradients_of(causal_conv1d)
