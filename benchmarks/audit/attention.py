from __future__ import annotations

import itertools
import math

import torch
from benchmarks.audit import softmax
from benchmarks.audit.subjects import Switch, store, subjects
from torch import Tensor

from kernelrefs.attention import spans
from kernelsuites import attention


def varlen_attention(
    how: Switch, *tensors: Tensor, scale: float, causal: bool, sink: Tensor | None
) -> tuple[Tensor, Tensor]:
    q, k, v, cu_q, cu_k = tensors
    heads, kv_heads = q.shape[1], k.shape[1]
    if how("sink dropped at head size 128") and q.shape[2] == 128:
        sink = None
    if sink is not None and how("sink scaled"):
        sink = sink * scale
    out, lse = torch.zeros(q.shape), torch.zeros(q.shape[:2])
    pairs = list(
        zip(
            spans(cu_q),
            spans(cu_q if how("keys cut by the queries' offsets") else cu_k),
            strict=True,
        )
    )
    if how("stops at an empty sequence"):
        pairs = list(itertools.takewhile(lambda pair: len(q[pair[0]]), pairs))
    for (queries, keys), head in itertools.product(pairs, range(heads)):
        kv_head = head % kv_heads if how("KV heads interleaved") else head * kv_heads // heads
        visible = _visible(how, len(q[queries]), len(k[keys]), causal)
        logit = None if sink is None else sink[kv_head if how("sink per KV head") else head]
        inputs = q[queries, head], k[keys, kv_head], v[keys, kv_head], visible, scale
        result, total = softmax.attend(how, *inputs, logit)
        if logit is not None and how("sink merged afterwards"):
            result, alone = softmax.attend(how, *inputs)
            total = alone.logaddexp(logit)
            result = result * (alone - total).exp()[:, None]
        if how("lse without the sink"):
            total = softmax.attend(how, *inputs)[1]
        out[queries, head], lse[queries, head] = result, total
    if how("lse in base 2"):
        lse /= math.log(2)
    if how("lse of 0 where no key is seen"):
        lse = lse.nan_to_num(neginf=0)
    return store(how, out, q.dtype), lse.T.reshape(lse.shape) if how("lse by heads first") else lse


def _visible(how: Switch, queries: int, keys: int, causal: bool) -> Tensor:
    visible = torch.ones(queries, keys, dtype=torch.bool)
    shift = 0 if how("mask aligned top-left") else keys - queries
    shift += how("mask one key too wide") - how("mask one key too narrow")
    return visible.tril(shift) if causal or how("always causal") else visible


SUBJECTS = list(
    subjects(
        attention.VARLEN_ATTENTION,
        varlen_attention,
        bugs=[
            *softmax.BUGS,
            "mask one key too wide",
            "mask one key too narrow",
            "mask aligned top-left",
            "always causal",
            "masks with -1e4",
            "NaN where no key is seen",
            "KV heads interleaved",
            "keys cut by the queries' offsets",
            "stops at an empty sequence",
            "sink scaled",
            "sink per KV head",
            "sink dropped at head size 128",
            "lse without the sink",
            "lse in base 2",
            "lse by heads first",
            "lse of 0 where no key is seen",
            "strides ignored",
        ],
        variants=[*softmax.VARIANTS, "sink merged afterwards"],
    )
)
