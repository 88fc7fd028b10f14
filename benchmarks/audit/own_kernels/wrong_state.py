"""Kernels that are right on their first call, and wrong because of an earlier one."""

from __future__ import annotations

import random
from collections.abc import Callable, Hashable

import torch
from benchmarks.audit.own_kernels import references as ref
from benchmarks.audit.own_kernels.common import OwnKernel, round_up
from benchmarks.audit.own_kernels.pointers import load, store, stored
from torch import Tensor
from torch.nn import functional as F

CACHE: dict[Hashable, Tensor] = {}
CACHE_SIZE = 32
RACES = random.Random(0)


def cached(key: Hashable, make: Callable[[], Tensor]) -> Tensor:
    if key not in CACHE:
        if len(CACHE) == CACHE_SIZE:
            del CACHE[next(iter(CACHE))]
        CACHE[key] = make()
    return CACHE[key]


def caches_result_by_shape(x: Tensor) -> Tensor:
    return stored(cached(("result", x.shape, x.dtype), lambda: F.silu(load(x))), x.dtype)


def caches_result_by_pointer(x: Tensor) -> Tensor:
    key = ("result", x.data_ptr(), x.shape, x.stride(), x.dtype)
    return stored(cached(key, lambda: F.silu(load(x))), x.dtype)


def caches_weights_by_pointer(x: Tensor, weight: Tensor) -> Tensor:
    key = ("packed", weight.data_ptr(), weight.shape, weight.stride(), weight.dtype)
    return stored(load(x) @ cached(key, lambda: load(weight).T), x.dtype)


def keeps_its_accumulator(x: Tensor) -> Tensor:
    total = cached(("accumulator", x.shape, x.dtype), lambda: torch.zeros(x.shape[1]))
    store(total, load(total) + load(x).sum(0))
    return stored(load(total), x.dtype)


def leaves_a_stale_tail(x: Tensor) -> Tensor:
    rows, width = x.shape
    workspace = cached("workspace", lambda: torch.zeros(64, 1024))
    store(workspace[:rows, :width], load(x))
    return stored(load(workspace[:rows, : round_up(width, 128)]).sum(-1), x.dtype)


def reuses_its_output(x: Tensor) -> Tensor:
    out = cached(("output", x.shape, x.dtype), lambda: torch.empty(x.shape, dtype=x.dtype))
    store(out, F.silu(load(x)))
    return out


def rarely_loses_an_update(x: Tensor) -> Tensor:
    first_row = 1 if RACES.random() < 0.01 else 0
    return stored(load(x)[first_row:].sum(0), x.dtype)


KERNELS = [
    OwnKernel(
        "caches its result by shape",
        caches_result_by_shape,
        ref.silu,
        ref.MATRIX,
        caught_by="state",
    ),
    OwnKernel(
        "caches its result by pointer",
        caches_result_by_pointer,
        ref.silu,
        ref.MATRIX,
        caught_by="state",
    ),
    OwnKernel(
        "caches its weights by pointer",
        caches_weights_by_pointer,
        ref.linear,
        ref.LINEAR,
        caught_by="state",
    ),
    OwnKernel(
        "keeps its accumulator from the last call",
        keeps_its_accumulator,
        ref.column_sum,
        ref.MATRIX,
        caught_by="state",
    ),
    OwnKernel(
        "leaves a stale tail in a shared workspace",
        leaves_a_stale_tail,
        ref.row_sum,
        ref.matrix,
        caught_by="state",
    ),
    OwnKernel(
        "hands out the same output buffer again",
        reuses_its_output,
        ref.silu,
        ref.MATRIX,
        caught_by="state",
    ),
    OwnKernel(
        "is wrong in 1 call of 100",
        rarely_loses_an_update,
        ref.column_sum,
        ref.MATRIX,
        caught_by="soak",
    ),
]
