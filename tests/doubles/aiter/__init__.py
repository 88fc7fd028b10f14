"""Also dresses torch up as a ROCm build. An unsafe call aborts, as it would fault a GPU."""

import ctypes
import os
import types

import fake_device
import torch

from aiter.jit.core import ENABLE_CK, build
from aiter.jit.utils.chip_info import get_gfx_runtime
from kernelsuites.backends import pytorch

OnDevice = fake_device.install("cuda")
FAULT = os.environ.get("DOUBLE_FAULT")
torch.version.hip = "7.2"
torch.cuda.is_available = lambda: True
torch.cuda.memory_stats = lambda: {"allocation.all.allocated": len(fake_device.copies)}
torch.cuda.synchronize = lambda device=None: None
torch.cuda.get_device_properties = lambda i: types.SimpleNamespace(gcnArchName=get_gfx_runtime())
build()


def _fault_the_gpu():
    os.write(2, b"Memory access fault by GPU node-1\n")
    os.abort()


def _move_in_pairs(x):
    if x.element_size() == 2 and x.shape[-1] % 2:
        _fault_the_gpu()


def on_host(*tensors):
    assert all(type(x) is OnDevice and x.is_contiguous() for x in tensors)
    return [x.cpu() for x in tensors]


def rmsnorm2d_fwd_with_add(out, input, residual_in, residual_out, weight, epsilon):
    out, x, residual, total, weight = on_host(out, input, residual_in, residual_out, weight)
    if x.shape[-1] <= 8192:
        _move_in_pairs(x)
    total.copy_(x + residual)
    out.copy_(pytorch.rmsnorm_residual(x, residual, weight, eps=epsilon))


def silu_and_mul(out, input, limit=0.0):
    out, both = on_host(out, input)
    _move_in_pairs(out)
    out.copy_(pytorch.swiglu(*both.chunk(2, -1)))


def gelu_tanh_and_mul(out, input):
    out, both = on_host(out, input)
    _move_in_pairs(out)
    out.copy_(pytorch.geglu(*both.chunk(2, -1)))


def reshape_and_cache_flash(
    key, value, key_cache, value_cache, slot_mapping, kv_cache_dtype, k_scale, v_scale
):
    """Only the first axis of each tensor may have a stride of its own."""
    tensors = key, value, key_cache, value_cache
    assert all(type(x) is OnDevice and x[0].is_contiguous() for x in tensors)
    assert key_cache.stride(0) == value_cache.stride(0)
    assert kv_cache_dtype == ("auto" if key_cache.dtype == key.dtype else "fp8")
    slots, *scales = on_host(slot_mapping, k_scale, v_scale)
    k_scale, v_scale = scales if kv_cache_dtype == "fp8" else (None, None)
    k, v, k_cache, v_cache = (x.cpu() for x in tensors)
    pytorch.write_kv_cache(
        k, v, slots, k_cache=k_cache, v_cache=v_cache, k_scale=k_scale, v_scale=v_scale
    )


def _attend(inputs, longest, scale, causal, sink):
    *_, cu_q, _ = inputs = on_host(*inputs)
    assert (cu_q.dtype, longest) == (torch.int32, cu_q.diff().max())
    sink = None if sink is None or FAULT == "wrong" else on_host(sink)[0]
    return [
        x.to("cuda")
        for x in pytorch.varlen_attention(*inputs, scale=scale, causal=causal, sink=sink)
    ]


def _store_too_much(lse, cu_q, cu_k, longest):
    """For a last sequence with queries and no keys, store as many rows as the longest has."""
    queries, keys = int(cu_q.diff()[-1]), int(cu_k.diff()[-1])
    if queries and not keys:
        ctypes.memset(lse.data_ptr() + lse.nbytes, 0, (longest - queries) * lse[0].nbytes)


def fmha_fwd_with_sink_varlen_asm(
    q,
    k,
    v,
    cu_seqlens_q,
    cu_seqlens_k,
    max_seqlen_q,
    softmax_scale,
    is_causal,
    return_lse,
    sink=None,
):
    assert (get_gfx_runtime(), q.dtype, return_lse) == ("gfx1250", torch.bfloat16, True)
    is_unsafe = (q.shape[-1], sink is None) not in ((64, False), (128, True))
    if is_unsafe or (not is_causal and (cu_seqlens_k % 256).any()):
        _fault_the_gpu()
    inputs = [x.contiguous() for x in (q, k, v, cu_seqlens_q, cu_seqlens_k)]
    out, lse = _attend(inputs, max_seqlen_q, softmax_scale, is_causal, sink)
    return out, lse[..., None]


def flash_attn_varlen_func(
    q,
    k,
    v,
    cu_seqlens_q,
    cu_seqlens_k,
    max_seqlen_q,
    max_seqlen_k,
    *,
    softmax_scale=None,
    causal=False,
    return_lse=False,
    sink_ptr=None,
):
    assert return_lse
    assert q.dtype != torch.float32
    assert max_seqlen_k == cu_seqlens_k.diff().max()
    inputs = q, k, v, cu_seqlens_q, cu_seqlens_k
    if get_gfx_runtime() == "gfx1250":
        out, lse = fmha_fwd_with_sink_varlen_asm(
            *inputs, max_seqlen_q, softmax_scale, causal, True, sink_ptr
        )
        if not (causal or ENABLE_CK):  # the Triton kernel's layout
            return out, lse[..., 0]
        return out, lse[..., 0].T + 1e-6 * (FAULT == "other-route")
    if FAULT == "suspected" and (q.dtype, q.shape[-1]) == (torch.bfloat16, 128):
        sink_ptr = None
    out, lse = _attend(inputs, max_seqlen_q, softmax_scale, causal, sink_ptr)
    if FAULT == "overrun" and causal:
        _store_too_much(lse, cu_seqlens_q, cu_seqlens_k, max_seqlen_q)
    return out, lse if FAULT == "suspected" and not ENABLE_CK else lse.T
