"""MLX on the CPU.

There, MLX composes the functions of `mx.fast` of its other kernels, so a pass says nothing of
Metal or CUDA. Each result lists the kernels that ran, as `library_ops`.
"""

from __future__ import annotations

import functools
import io
import re
from collections.abc import Callable
from typing import Any

import mlx.core as mx
import torch
from mlx import nn
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.backends.library_ops import note_library_ops
from kernelsuites.engine import trees
from kernelsuites.engine.cases import dtype_name
from kernelsuites.engine.memory import span

RUNS_ON = "cpu"  # on copies, which keep the inputs' strides but not their alignment
LAYOUTS = ["strided", "transposed", "pitch", "sliced", "permuted", "expanded", "broadcast"]
# A row that is all masked gives an average of v.
KEYLESS_ROWS_UNDEFINED = ["block_sparse_attention", "block_sparse_attention_backward"]

_MASKED_BLOCKS = (32, 64)

mx.set_default_device(mx.cpu)


def _to_mlx(x: Tensor) -> mx.array:
    dtype = mx.bool_ if x.dtype == torch.bool else getattr(mx, dtype_name(x.dtype))
    if not x.numel():
        return mx.zeros(x.shape, dtype)
    storage = x.as_strided((span(x.shape, x.stride()),), (1,)).view(torch.uint8)
    array = mx.as_strided(mx.array(storage.numpy()).view(dtype), x.shape, x.stride())
    mx.eval(array)
    return array


def _to_torch(x: mx.array) -> Tensor:
    dtype = getattr(torch, str(x.dtype).rpartition(".")[2])
    if not x.size:
        return torch.empty(x.shape, dtype=dtype)
    return torch.frombuffer(bytearray(mx.contiguous(x)), dtype=dtype).reshape(x.shape)


def _on_tensors(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make an op of a function on MLX's arrays."""

    @functools.wraps(function)
    def op(*inputs: Tensor | None, **options: Any) -> Any:
        result = function(*(None if x is None else _to_mlx(x) for x in inputs), **options)
        arrays = [x for x in trees.leaves(result).values() if x is not None]
        graph = io.StringIO()
        mx.export_to_dot(graph, *arrays)
        note_library_ops(re.findall(r'label ="(Compiled|\w+)', graph.getvalue()))
        mx.eval(arrays)
        return trees.mapped(result, lambda _, x: None if x is None else _to_torch(x))

    return op


def _gradients_of(op: Callable[..., Any], count: int) -> Callable[..., Any]:
    """Make the op that returns MLX's own gradients of the first `count` inputs of `op`."""

    def backward(*arguments: Any, **options: Any) -> tuple[mx.array | None, ...]:
        *inputs, grad_out = arguments
        places = [place for place in range(count) if inputs[place] is not None]

        def forward(*leaves: mx.array) -> Any:
            given = dict(enumerate(inputs)) | dict(zip(places, leaves, strict=True))
            return vars(op)["__wrapped__"](*given.values(), **options)

        _, found = mx.vjp(forward, [inputs[place] for place in places], [grad_out])
        return tuple(map(dict(zip(places, found, strict=True)).get, range(count)))

    return _on_tensors(backward)


@_on_tensors
def rmsnorm_residual(x: mx.array, residual: mx.array, gamma: mx.array, *, eps: float) -> mx.array:
    return mx.fast.rms_norm(x + residual, gamma, eps)


@_on_tensors
def swiglu(gate: mx.array, up: mx.array) -> mx.array:
    return nn.silu(gate) * up


@_on_tensors
def geglu(gate: mx.array, up: mx.array) -> mx.array:
    return nn.gelu_approx(gate) * up


silu = _on_tensors(lambda x: nn.silu(x))
mul = _on_tensors(lambda a, b: a * b)


@_on_tensors
def bsr_spmm(a: mx.array, b: mx.array, *, block_size: int) -> mx.array:
    if block_size not in _MASKED_BLOCKS or a.dtype != mx.float32:
        raise Unsupported("on the CPU, MLX masks only blocks of 32 or 64, in float32")
    entries = mx.pad(a != 0, [(0, -length % block_size) for length in a.shape])
    blocks = entries.reshape(len(entries) // block_size, block_size, -1, block_size)
    return mx.block_masked_mm(a, b, block_size, mask_lhs=blocks.any((1, 3)))


def _attend(q: mx.array, k: mx.array, v: mx.array, scale: float, mask: mx.array | None) -> mx.array:
    heads = (x[None, None] for x in (q, k, v))
    return mx.fast.scaled_dot_product_attention(*heads, scale=scale, mask=mask)[0, 0]


@_on_tensors
def vae_attention(q: mx.array, k: mx.array, v: mx.array, *, scale: float) -> mx.array:
    return _attend(q, k, v, scale, None)


@_on_tensors
def block_sparse_attention(
    q: mx.array, k: mx.array, v: mx.array, block_mask: mx.array, *, block_size: int, scale: float
) -> mx.array:
    block = mx.arange(len(q)) // block_size
    return _attend(q, k, v, scale, block_mask[block][:, block])


@_on_tensors
def conv2d_k1(x: mx.array, weight: mx.array, bias: mx.array) -> mx.array:
    image, filters = mx.moveaxis(x, 0, -1)[None], mx.moveaxis(weight, 1, -1)
    return mx.moveaxis(mx.conv2d(image, filters, padding=weight.shape[-1] // 2)[0] + bias, -1, 0)


conv2d_k3 = conv2d_k1


@_on_tensors
def gated_delta_rule(*inputs: mx.array, decay_first: bool) -> tuple[mx.array, mx.array]:
    if not decay_first:
        raise Unsupported("MLX's delta rule decays first")
    q, k, v, g, beta, h_initial = inputs
    state = h_initial.swapaxes(2, 3).astype(mx.float32)
    o, h_final = mx.fast.gated_delta_update(q, k, v, g.exp(), beta, state)
    return o, h_final.swapaxes(2, 3).astype(k.dtype)


@_on_tensors
def layer_norm(
    x: mx.array, weight: mx.array | None, bias: mx.array | None, *, eps: float
) -> mx.array:
    return mx.fast.layer_norm(x, weight, bias, eps)


@_on_tensors
def rms_norm(x: mx.array, weight: mx.array | None, *, eps: float, offset: float) -> mx.array:
    return mx.fast.rms_norm(x, None if weight is None else weight + offset, eps)


@_on_tensors
def cross_entropy(
    logits: mx.array, target: mx.array, *, ignore_index: int, reduction: str, **extras: float | None
) -> mx.array:
    if any(extras.values()) or reduction != "none" or (target == ignore_index).any():
        raise Unsupported("mx.fast.cross_entropy has no options, and gives a loss for each row")
    return mx.fast.cross_entropy(logits, target).astype(logits.dtype)


block_sparse_attention_backward = _gradients_of(block_sparse_attention, 3)
layer_norm_backward = _gradients_of(layer_norm, 3)
rms_norm_backward = _gradients_of(rms_norm, 2)
cross_entropy_backward = _gradients_of(cross_entropy, 1)


def quantize_static(x: Tensor, scale: Tensor, *, dtype: torch.dtype) -> Tensor:
    if dtype != torch.float8_e4m3fn:
        raise Unsupported("MLX converts only to e4m3fn")
    codes: Tensor = _on_tensors(lambda values, divisor: mx.to_fp8(values / divisor))(x, scale)
    return codes.view(dtype)
