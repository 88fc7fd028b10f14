"""Add + RMSNorm, and the gates."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kernelsuites.backends.triton.launch import launch, padded
from kernelsuites.backends.triton.tiles import load, store

_TILE = 4096  # elements


@triton.jit
def _norm(
    x: tl.tensor,
    residual: tl.tensor,
    gamma: tl.tensor,
    out: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    eps: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    squares = tl.full((ROWS, COLUMNS), 0, tl.float32)
    for start in range(0, width, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        total = load(x, rows, height, width, columns, width).to(tl.float32)
        total += load(residual, rows, height, width, columns, width).to(tl.float32)
        squares += total * total
    inverse_rms = tl.rsqrt(tl.sum(squares, 1) / width + eps)
    for start in range(0, width, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        total = load(x, rows, height, width, columns, width).to(tl.float32)
        total += load(residual, rows, height, width, columns, width).to(tl.float32)
        gain = tl.load(gamma + columns, columns < width, 0.0).to(tl.float32)
        store(
            out, rows, height, width, columns, width, total * inverse_rms[:, None] * gain[None, :]
        )


@triton.jit
def _gate(
    gate: tl.tensor,
    up: tl.tensor,
    out: tl.tensor,
    size: tl.tensor,
    ACTIVATION: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    places = tl.program_id(0) * TILE + tl.arange(0, TILE)
    x = tl.load(gate + places, places < size, 0.0).to(tl.float32)
    if ACTIVATION == "silu":
        x = x / (1 + tl.exp(-x))
    elif ACTIVATION == "gelu":  # (1 + tanh y) / 2 is sigmoid(2 y)
        x = x / (1 + tl.exp(-1.5957691216057308 * (x + 0.044715 * x * x * x)))
    if up is not None:
        x *= tl.load(up + places, places < size, 0.0).to(tl.float32)
    tl.store(out + places, x.to(out.dtype.element_ty), places < size)


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    out = x.new_empty(x.shape)
    columns = min(padded(x.shape[1]), _TILE)
    rows = _TILE // columns
    inputs = (tensor.contiguous() for tensor in (x, residual, gamma))
    launch(
        _norm, (triton.cdiv(len(x), rows),), *inputs, out, *x.shape, eps, ROWS=rows, COLUMNS=columns
    )
    return out


def _gated(activation: str, gate: Tensor, up: Tensor | None) -> Tensor:
    gate = gate.contiguous()
    out = torch.empty_like(gate)
    up = None if up is None else up.contiguous()
    grid = (triton.cdiv(out.numel(), _TILE),)
    launch(_gate, grid, gate, up, out, out.numel(), ACTIVATION=activation, TILE=_TILE)
    return out


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return _gated("silu", gate, up)


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return _gated("gelu", gate, up)


def silu(x: Tensor) -> Tensor:
    return _gated("silu", x, None)


def mul(a: Tensor, b: Tensor) -> Tensor:
    return _gated("none", a, b)
