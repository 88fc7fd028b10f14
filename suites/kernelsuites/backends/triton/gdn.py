"""The four stages of the chunked gated delta rule. kernelrefs.gdn has the layouts and the maths.

The first axis of each grid is a batch and a head. `start` is where that pair's tokens begin.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.backends.triton.launch import launch, padded
from kernelsuites.backends.triton.tiles import dot, load, store

_COLUMNS = 32  # of the state, for one program
_CHUNK = 64  # tokens, where the caller does not say


@triton.jit
def _start(length: tl.tensor, heads: tl.tensor) -> tl.tensor:
    return tl.program_id(0) // heads * length * heads + tl.program_id(0) % heads


@triton.jit
def _gates(
    sums: tl.tensor,
    tokens: tl.tensor,
    length: tl.tensor,
    heads: tl.tensor,
    S: tl.constexpr,
    DECAY_FIRST: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """The log decay after each token, and when its key reads the state. Past the end it stays."""
    after = tl.load(sums + tl.minimum(tokens, length - 1) * heads)
    if DECAY_FIRST:
        read = after
    else:
        read = tl.load(sums + (tl.minimum(tokens, length) - 1) * heads, tokens % S > 0, 0.0)
    return after, read


@triton.jit
def _updates(
    key: tl.tensor, value: tl.tensor, solved: tl.tensor, h: tl.tensor, read: tl.tensor
) -> tl.tensor:
    fresh = value.to(tl.float32) - tl.exp(read)[:, None] * dot(key, h)
    return dot(solved, fresh.to(key.dtype))


@triton.jit
def _cumsum(
    g: tl.tensor, out: tl.tensor, length: tl.tensor, heads: tl.tensor, S: tl.constexpr
) -> None:
    tokens = tl.program_id(1) * S + tl.arange(0, S)
    places = _start(length, heads) + tokens * heads
    tl.store(out + places, tl.cumsum(tl.load(g + places, tokens < length, 0.0), 0), tokens < length)


@triton.jit
def _kkt_solve(
    k: tl.tensor,
    beta: tl.tensor,
    sums: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    heads: tl.tensor,
    dk: tl.tensor,
    S: tl.constexpr,
    LEVELS: tl.constexpr,
    DK: tl.constexpr,
    DECAY_FIRST: tl.constexpr,
) -> None:
    start, local = _start(length, heads), tl.arange(0, S)
    tokens, row, column = tl.program_id(1) * S + local, local[:, None], local[None, :]
    key = load(k + start * dk, tokens, length, heads * dk, tl.arange(0, DK), dk)
    betas = tl.load(beta + start + tokens * heads, tokens < length, 0.0)
    after, read = _gates(sums + start, tokens, length, heads, S, DECAY_FIRST)
    decay = tl.exp(tl.where(column < row, read[:, None] - after[None, :], -math.inf))
    lower = betas[:, None] * dot(key, tl.trans(key)) * decay
    # Inverts diagonal blocks of doubling size: [[A, 0], [C, B]] has -B^-1 C A^-1 below.
    inverse = tl.where(row == column, 1.0, 0.0)
    for level in range(LEVELS):
        corner = tl.where((row ^ column) >> level == 1, lower, 0.0)
        inverse -= dot(dot(inverse, corner), inverse)
    store(out + start * S, tokens, length, heads * S, local, S, inverse * betas[None, :])


@triton.jit
def _prepare_h(
    k: tl.tensor,
    v: tl.tensor,
    sums: tl.tensor,
    a_sol: tl.tensor,
    h_initial: tl.tensor,
    states: tl.tensor,
    h_final: tl.tensor,
    length: tl.tensor,
    heads: tl.tensor,
    dk: tl.tensor,
    dv: tl.tensor,
    S: tl.constexpr,
    DK: tl.constexpr,
    COLUMNS: tl.constexpr,
    DECAY_FIRST: tl.constexpr,
) -> None:
    start, local, rows = _start(length, heads), tl.arange(0, S), tl.arange(0, DK)
    columns, chunks = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS), tl.cdiv(length, S)
    h = load(h_initial + tl.program_id(0) * dk * dv, rows, dk, dv, columns, dv).to(tl.float32)
    states += _start(chunks, heads) * dk * dv
    for chunk in range(chunks):
        store(states + chunk * heads * dk * dv, rows, dk, dv, columns, dv, h)
        tokens = chunk * S + local
        key = load(k + start * dk, tokens, length, heads * dk, rows, dk)
        value = load(v + start * dv, tokens, length, heads * dv, columns, dv)
        solved = load(a_sol + start * S, tokens, length, heads * S, local, S)
        after, read = _gates(sums + start, tokens, length, heads, S, DECAY_FIRST)
        total = tl.load(sums + start + (tl.minimum(chunk * S + S, length) - 1) * heads)
        updates = _updates(key, value, solved, h.to(key.dtype), read)
        updates *= tl.exp(total - after)[:, None]
        h = h * tl.exp(total) + dot(tl.trans(key), updates.to(key.dtype))
    store(h_final + tl.program_id(0) * dk * dv, rows, dk, dv, columns, dv, h)


@triton.jit
def _fused_fwd(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    a_sol: tl.tensor,
    sums: tl.tensor,
    states: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    heads: tl.tensor,
    dk: tl.tensor,
    dv: tl.tensor,
    S: tl.constexpr,
    DK: tl.constexpr,
    COLUMNS: tl.constexpr,
    DECAY_FIRST: tl.constexpr,
) -> None:
    start, local, rows = _start(length, heads), tl.arange(0, S), tl.arange(0, DK)
    chunk, columns = tl.program_id(2), tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    tokens = chunk * S + local
    states += (_start(tl.num_programs(2), heads) + chunk * heads) * dk * dv
    h = load(states, rows, dk, dv, columns, dv)
    key = load(k + start * dk, tokens, length, heads * dk, rows, dk)
    value = load(v + start * dv, tokens, length, heads * dv, columns, dv)
    solved = load(a_sol + start * S, tokens, length, heads * S, local, S)
    after, read = _gates(sums + start, tokens, length, heads, S, DECAY_FIRST)
    updates = _updates(key, value, solved, h, read).to(key.dtype)

    query = load(q + start * dk, tokens, length, heads * dk, rows, dk)
    is_past = local[None, :] <= local[:, None]
    decay = tl.exp(tl.where(is_past, after[:, None] - after[None, :], -math.inf))
    weights = (dot(query, tl.trans(key)) * decay).to(key.dtype)
    result = tl.exp(after)[:, None] * dot(query, h) + dot(weights, updates)
    store(out + start * dv, tokens, length, heads * dv, columns, dv, result)


def _grid(x: Tensor, chunk_size: int) -> tuple[int, int]:
    if chunk_size != padded(chunk_size):
        raise Unsupported(f"the chunk size, {chunk_size}, is no power of two from 16 up")
    return x.shape[0] * x.shape[2], triton.cdiv(x.shape[1], chunk_size)


def gdn_cumsum(g: Tensor, *, chunk_size: int) -> Tensor:
    out = g.new_empty(g.shape)
    launch(_cumsum, _grid(g, chunk_size), g.contiguous(), out, *g.shape[1:], S=chunk_size)
    return out


def gdn_kkt_solve(
    k: Tensor, beta: Tensor, g_cumsum: Tensor, *, chunk_size: int, decay_first: bool = False
) -> Tensor:
    out = k.new_empty(*beta.shape, chunk_size)
    levels = chunk_size.bit_length() - 1
    arguments = *(x.contiguous() for x in (k, beta, g_cumsum)), out, *k.shape[1:]
    sizes = {"S": chunk_size, "LEVELS": levels, "DK": padded(k.shape[3])}
    launch(_kkt_solve, _grid(k, chunk_size), *arguments, **sizes, DECAY_FIRST=decay_first)
    return out


def _launch_on_states(
    kernel: object, tensors: list[Tensor], k: Tensor, v: Tensor, chunk_size: int, decay_first: bool
) -> None:
    pairs, chunks = _grid(k, chunk_size)
    grid = pairs, triton.cdiv(v.shape[3], _COLUMNS), chunks if kernel is _fused_fwd else 1
    arguments = *(x.contiguous() for x in tensors), *k.shape[1:], v.shape[3]
    sizes = {"S": chunk_size, "DK": padded(k.shape[3]), "COLUMNS": _COLUMNS}
    launch(kernel, grid, *arguments, **sizes, DECAY_FIRST=decay_first)


def gdn_prepare_h(
    *inputs: Tensor, chunk_size: int, decay_first: bool = False
) -> tuple[Tensor, Tensor]:
    k, v, _, _, h_initial = inputs
    states = k.new_empty(len(k), _grid(k, chunk_size)[1], *h_initial.shape[1:])
    h_final = k.new_empty(h_initial.shape)
    _launch_on_states(_prepare_h, [*inputs, states, h_final], k, v, chunk_size, decay_first)
    return states, h_final


def gdn_fused_fwd(*inputs: Tensor, chunk_size: int, decay_first: bool = False) -> Tensor:
    _, k, v, *_ = inputs
    out = torch.empty_like(v, memory_format=torch.contiguous_format)
    _launch_on_states(_fused_fwd, [*inputs, out], k, v, chunk_size, decay_first)
    return out


def gated_delta_rule(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
    q, k, v, g, beta, h_initial = inputs
    options: dict[str, Any] = {"chunk_size": _CHUNK, "decay_first": decay_first}
    sums = gdn_cumsum(g, chunk_size=_CHUNK)
    a_sol = gdn_kkt_solve(k, beta, sums, **options)
    states, h_final = gdn_prepare_h(k, v, sums, a_sol, h_initial, **options)
    return gdn_fused_fwd(q, k, v, a_sol, sums, states, **options), h_final
