"""PyTorch's own ops, eagerly, on the CPU. It shares no arithmetic with the references."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from kernelrefs.attention import spans
from kernelrefs.sparse import expand_mask
from kernelsuites.backends.autograd import backward_of
from kernelsuites.backends.pytorch_gdn import gated_delta_rule as gated_delta_rule
from kernelsuites.backends.pytorch_gdn import gdn_cumsum as gdn_cumsum
from kernelsuites.backends.pytorch_gdn import gdn_fused_fwd as gdn_fused_fwd
from kernelsuites.backends.pytorch_gdn import gdn_kkt_solve as gdn_kkt_solve
from kernelsuites.backends.pytorch_gdn import gdn_prepare_h as gdn_prepare_h
from kernelsuites.backends.pytorch_layers import causal_conv1d as causal_conv1d
from kernelsuites.backends.pytorch_layers import causal_conv1d_backward as causal_conv1d_backward
from kernelsuites.backends.pytorch_layers import cross_entropy as cross_entropy
from kernelsuites.backends.pytorch_layers import cross_entropy_backward as cross_entropy_backward
from kernelsuites.backends.pytorch_layers import layer_norm as layer_norm
from kernelsuites.backends.pytorch_layers import layer_norm_backward as layer_norm_backward
from kernelsuites.backends.pytorch_layers import rms_norm as rms_norm
from kernelsuites.backends.pytorch_layers import rms_norm_backward as rms_norm_backward
from kernelsuites.backends.pytorch_layers import rope as rope
from kernelsuites.backends.pytorch_layers import rope_backward as rope_backward
from kernelsuites.backends.pytorch_serving import paged_attention as paged_attention
from kernelsuites.backends.pytorch_serving import quantize_dynamic as quantize_dynamic
from kernelsuites.backends.pytorch_serving import quantize_static as quantize_static
from kernelsuites.backends.pytorch_serving import scaled_matmul as scaled_matmul
from kernelsuites.backends.pytorch_serving import write_kv_cache as write_kv_cache

REPEATABLE = True


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    return functional.rms_norm(x + residual, gamma.shape, gamma, eps)


def silu(x: Tensor) -> Tensor:
    return functional.silu(x)


def mul(a: Tensor, b: Tensor) -> Tensor:
    return torch.mul(a, b)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.gelu(gate, approximate="tanh") * up


def spmm(a: Tensor, b: Tensor) -> Tensor:
    # In float32, since PyTorch has no CSR product in half precision on the CPU.
    # That product is wrong where an offset into b passes int32, so b is made contiguous.
    return (a.float().to_sparse_csr() @ b.float().contiguous()).to(a.dtype)


def bsr_spmm(a: Tensor, b: Tensor, *, block_size: int) -> Tensor:
    rows, inner = (-length % block_size for length in a.shape)
    blocks = functional.pad(a.float(), (0, inner, 0, rows)).contiguous()
    padded = functional.pad(b.float(), (0, 0, 0, inner)).contiguous()
    return (blocks.to_sparse_bsr((block_size, block_size)) @ padded)[: len(a)].to(a.dtype)


def screened_spmm(a: Tensor, diag: Tensor, b: Tensor, *, threshold: float) -> Tensor:
    is_kept = torch.outer(diag, diag).abs().sqrt() > math.sqrt(threshold)
    return (a * is_kept.to(a.dtype)) @ b


def block_sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, *, block_size: int, scale: float
) -> Tensor:
    mask = expand_mask(block_mask, block_size, len(q))
    return functional.scaled_dot_product_attention(q, k, v, mask, scale=scale)


block_sparse_attention_backward = backward_of(block_sparse_attention)


def conv2d_k1(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    # In float32, since how PyTorch sums in half precision depends on the CPU.
    return functional.conv2d(x.float(), weight.float(), bias.float(), padding="same").to(x.dtype)


conv2d_k3 = conv2d_k1


def vae_attention(q: Tensor, k: Tensor, v: Tensor, *, scale: float) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, scale=scale)


def varlen_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    *,
    scale: float,
    causal: bool,
    sink: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Attend a head at a time, with the sink as one more column of scores."""
    out, lse = torch.empty_like(q), torch.empty(q.shape[:2])
    for queries, keys in zip(spans(cu_seqlens_q), spans(cu_seqlens_k), strict=True):
        rows, columns = len(q[queries]), len(k[keys])
        mask = torch.zeros(rows, columns + 1)
        if causal:
            mask = torch.full_like(mask, -torch.inf).triu(columns - rows + 1)
        for head in range(q.shape[1]):
            kv_head = head * k.shape[1] // q.shape[1]
            key, value = (functional.pad(x[keys, kv_head].float(), (0, 0, 0, 1)) for x in (k, v))
            mask[:, -1] = -torch.inf if sink is None else sink[head]
            scores = torch.addmm(mask, q[queries, head].float(), key.T, alpha=scale)
            total = scores.logsumexp(-1)
            lse[queries, head] = total
            out[queries, head] = (scores.softmax(-1) @ value).where(total[:, None] != -torch.inf, 0)
    return out, lse
