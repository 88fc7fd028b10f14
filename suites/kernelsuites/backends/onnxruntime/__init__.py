"""ONNX Runtime's CPU kernels. Each result lists the operators that ran, as `library_ops`."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from kernelgrid import Unsupported
from kernelrefs.sparse import expand_mask
from kernelsuites.backends.onnxruntime.operators import run

LAYOUTS = ["contiguous"]  # its tensors have no strides


def _like_first(operator: str, first: Tensor, *others: Tensor | None, **attributes: Any) -> Tensor:
    """Run an operator whose one output has the form of its first input."""
    out = first.new_empty(first.shape)
    run(operator, [first, *others], [out], **attributes)
    return out


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    operator = "com.microsoft.SkipSimplifiedLayerNormalization"
    return _like_first(operator, x, residual, gamma, epsilon=eps)


def silu(x: Tensor) -> Tensor:
    return _like_first("com.microsoft.QuickGelu", x, alpha=1.0)


def mul(a: Tensor, b: Tensor) -> Tensor:
    return _like_first("Mul", a, b)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return mul(silu(gate), up)


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return mul(_like_first("com.microsoft.FastGelu", gate), up)


def conv2d_k1(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    out = x.new_empty(1, len(weight), *x.shape[1:])
    run("Conv", [x[None], weight, bias], [out], auto_pad="SAME_UPPER")
    return out[0]


conv2d_k3 = conv2d_k1


def _attend(q: Tensor, k: Tensor, v: Tensor, scale: float, mask: Tensor | None) -> Tensor:
    q, k, v = (x[None, None] for x in (q, k, v))
    return _like_first("Attention", q, k, v, mask, scale=scale)[0, 0]


def vae_attention(q: Tensor, k: Tensor, v: Tensor, *, scale: float) -> Tensor:
    return _attend(q, k, v, scale, None)


def block_sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, *, block_size: int, scale: float
) -> Tensor:
    return _attend(q, k, v, scale, expand_mask(block_mask, block_size, len(q)))


def gated_delta_rule(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
    if not decay_first:
        raise Unsupported("ONNX Runtime's delta rule decays first")
    q, k, v, g, beta, h_initial = inputs
    o, h_final = v.new_empty(v.shape), h_initial.new_empty(h_initial.shape)
    run(
        "com.microsoft.LinearAttention",
        [*(x.flatten(2) for x in (q, k, v)), h_initial, g.to(q.dtype), beta.to(q.dtype)],
        [o.flatten(2), h_final],
        update_rule="gated_delta",
        q_num_heads=q.shape[2],
        kv_num_heads=k.shape[2],
        scale=1.0,
    )
    return o, h_final


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float) -> Tensor:
    return _like_first("LayerNormalization", x, _weight(x, weight), bias, epsilon=eps)


def rms_norm(x: Tensor, weight: Tensor | None, *, eps: float, offset: float) -> Tensor:
    gamma = _weight(x, None if weight is None else weight + offset)
    return _like_first("RMSNormalization", x, gamma, epsilon=eps)


def _weight(x: Tensor, weight: Tensor | None) -> Tensor:
    """ONNX's norms always take a weight."""
    return x.new_ones(x.shape[-1]) if weight is None else weight


def rope(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool) -> Tensor:
    if cos.dtype != x.dtype:
        raise Unsupported("ONNX's RotaryEmbedding takes tables in the dtype of x")
    batch, tokens, heads, _ = x.shape
    return _like_first(
        "RotaryEmbedding",
        x.flatten(2),
        *(table.expand(batch, tokens, -1) for table in (cos, sin)),
        interleaved=int(interleaved),
        num_heads=heads,
        rotary_embedding_dim=2 * cos.shape[-1],
    ).view(x.shape)


def causal_conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    *,
    activation: str | None,
    output_final_state: bool,
) -> tuple[Tensor, Tensor | None]:
    (batch, tokens, channels), taps = x.shape, weight.shape[1]
    y, state = x.new_empty(batch, channels, tokens), x.new_empty(batch, channels, taps - 1)
    inputs = [x.mT, weight[:, None], bias, initial_state]
    run("com.microsoft.CausalConvWithState", inputs, [y, state], activation=activation or "none")
    return y.mT, state if output_final_state else None


def quantize_static(x: Tensor, scale: Tensor, *, dtype: torch.dtype) -> Tensor:
    if x.dtype != scale.dtype:
        raise Unsupported("ONNX Runtime's QuantizeLinear takes scales in the dtype of x")
    codes, scales = torch.empty(x.shape, dtype=dtype), scale.flatten()
    zeros = torch.zeros(len(scales), dtype=dtype)
    run("QuantizeLinear", [x, scales, zeros], [codes], axis=0 if len(scale) > 1 else 1)
    return codes


def scaled_matmul(
    *inputs: Tensor, bias: Tensor | None, block_size: int | None, out_dtype: torch.dtype
) -> Tensor:
    a, b, a_scale, b_scale = inputs
    if a.dtype != torch.int8 or out_dtype != torch.float32 or block_size:
        raise Unsupported("MatMulIntegerToFloat takes int8 to float32, with no blocks")
    if len(a_scale) > 1:
        raise Unsupported("MatMulIntegerToFloat has no scale for each row of a")
    out = torch.empty(len(a), len(b))
    scales = [a_scale.flatten(), b_scale.flatten()]
    run("com.microsoft.MatMulIntegerToFloat", [a, b.T, *scales, None, None, bias], [out])
    return out
