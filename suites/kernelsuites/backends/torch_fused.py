"""PyTorch's fused CPU kernels. Each is called as its own operator, which cannot fall back.

RMSNorm, the gates and the scaled matmul are not here: on the CPU, PyTorch makes them of plain ops.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import pad

from kernelgrid import Unsupported
from kernelrefs.attention import spans
from kernelrefs.sparse import expand_mask
from kernelsuites.backends.autograd import backward_of, gradients_of

aten = torch.ops.aten

KEYLESS_ROWS_UNDEFINED = ["varlen_attention"]  # without a sink, their lse is 0
# Its backward pass reads log-probabilities in half precision, whose rounding exp amplifies.
BUDGET_FACTOR = {("cross_entropy_backward", dtype): 3 for dtype in ("float16", "bfloat16")}

_REDUCTIONS = ("none", "mean", "sum")  # in the order of ATen's codes


def _flash(
    q: Tensor, k: Tensor, v: Tensor, scale: float, bias: Tensor | None = None, causal: bool = False
) -> tuple[Tensor, Tensor]:
    """Attend on (heads, tokens, D). Like the public function, give the kernel only dense rows."""
    q, k, v = (x if x.stride(-1) == 1 else x.contiguous() for x in (q, k, v))
    out, lse = aten._scaled_dot_product_flash_attention_for_cpu(
        q[None], k[None], v[None], is_causal=causal, attn_mask=bias, scale=scale
    )
    return out[0], lse[0]


def vae_attention(q: Tensor, k: Tensor, v: Tensor, *, scale: float) -> Tensor:
    return _flash(q[None], k[None], v[None], scale)[0][0]


def block_sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, *, block_size: int, scale: float
) -> Tensor:
    bias = torch.where(expand_mask(block_mask, block_size, len(q)), 0, -torch.inf).to(q.dtype)
    return _flash(q[None], k[None], v[None], scale, bias)[0][0]


block_sparse_attention_backward = backward_of(block_sparse_attention)


def varlen_attention(
    *inputs: Tensor, scale: float, causal: bool, sink: Tensor | None
) -> tuple[Tensor, Tensor]:
    q, k, v, cu_q, cu_k = inputs
    out, lse = q.new_empty(q.shape), torch.empty(q.shape[:2])
    for queries, keys in zip(spans(cu_q), spans(cu_k), strict=True):
        if len(q[queries]):
            by_head = (x.transpose(0, 1) for x in (q[queries], k[keys], v[keys]))
            values, totals = _one_sequence(*by_head, scale=scale, causal=causal, sink=sink)
            out[queries], lse[queries] = values.transpose(0, 1), totals.T
    return out, lse


def _one_sequence(
    q: Tensor, k: Tensor, v: Tensor, *, scale: float, causal: bool, sink: Tensor | None
) -> tuple[Tensor, Tensor]:
    (heads, queries, _), keys = q.shape, k.shape[1]
    if sink is None and keys and (queries == keys or not causal):
        return _flash(q, k, v, scale, causal=causal)
    # The kernel's own mask is aligned top-left, and it has no sink. So it gets one more key,
    # of zeros, whose bias is the sink.
    bias = torch.zeros(1, heads, queries, keys + 1)
    if causal:
        bias = bias.fill_(-torch.inf).triu(keys - queries + 1)
    bias[..., -1] = -torch.inf if sink is None else sink[:, None]
    return _flash(q, pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1)), scale, bias)


def _has_onednn(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.float16:
        return bool(torch.ops.mkldnn._is_mkldnn_fp16_supported())
    return dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def conv2d_k1(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Call oneDNN's convolution, which the public function takes only for some shapes."""
    if not _has_onednn(x.dtype):
        raise Unsupported(f"oneDNN has no convolution in {x.dtype} on this CPU")
    x, weight, bias = (each.contiguous() for each in (x, weight, bias))
    padding = [weight.shape[-1] // 2] * 2
    return torch.mkldnn_convolution(x[None], weight, bias, padding, [1, 1], [1, 1], 1)[0]


conv2d_k3 = conv2d_k1


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float) -> Tensor:
    return torch.native_layer_norm(x, x.shape[-1:], weight, bias, eps)[0]


layer_norm_backward = gradients_of(layer_norm, 3)


def cross_entropy(
    logits: Tensor, target: Tensor, *, ignore_index: int, reduction: str, **extras: float | None
) -> Tensor:
    if asked := [name for name, value in extras.items() if value]:
        raise Unsupported(f"PyTorch has no kernel for {asked[0]}")
    log_weights = aten._log_softmax(logits, 1, False)
    code = _REDUCTIONS.index(reduction)
    loss: Tensor = aten.nll_loss_forward(log_weights, target, None, code, ignore_index)[0]
    return loss


cross_entropy_backward = gradients_of(cross_entropy, 1)
