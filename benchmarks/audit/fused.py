from __future__ import annotations

import functools
import math

import torch
from benchmarks.audit.subjects import TILE, Switch, rounded, store, subjects, tiles
from torch import Tensor

from kernelsuites import fused


def rmsnorm_residual(how: Switch, x: Tensor, residual: Tensor, gamma: Tensor, eps: float) -> Tensor:
    width, total = x.shape[1], x.float() + residual.float()
    step = functools.partial(
        rounded, dtype=x.dtype if how("rounds after every step") else torch.float32
    )
    if how("residual written into x"):
        x.copy_(total)
    total = rounded(total, x.dtype) if how("rounds the sum") else step(total)
    squares = (x.float() if how("norm of x alone") else total).square()
    if how("squares in half precision"):
        squares = rounded(squares, x.dtype)
    if how("mean subtracted"):
        squares = (total - total.mean(1, keepdim=True)).square()
    if how("only the first 4096 columns summed"):
        squares, width = squares[:, :4096], min(width, 4096)
    if how("last partial tile of the sum dropped") and width > TILE:
        squares = squares[:, : width // TILE * TILE]
    sums = torch.zeros(len(x), 1)
    for part in tiles(squares.shape[1]):
        sums += squares[:, part].sum(1, keepdim=True)
        if how("bfloat16 accumulator") and x.dtype == torch.bfloat16:
            sums = rounded(sums, x.dtype)
    if how("divides by the padded width"):
        width = math.ceil(width / TILE) * TILE
    mean = sums / (max(1, width - 1) if how("divides by n - 1") else width)
    eps = 0 if how("no eps") else 1e-5 if how("eps fixed at 1e-5") else eps
    inverse = 1 / (mean.sqrt() + eps) if how("eps outside the root") else (mean + eps).rsqrt()
    return store(how, step(total * step(inverse)) * gamma.float(), x.dtype)


def silu(how: Switch, x: Tensor) -> Tensor:
    return store(how, _silu(how, x.float()), x.dtype)


def _silu(how: Switch, x: Tensor) -> Tensor:
    if how("exp(x) / (1 + exp(x))"):
        return x * (x.exp() / (1 + x.exp()))
    if how("gate clamped at 7"):
        x = x.clamp(max=7)
    if how("NaN swallowed by a clamp"):
        x = x.fmax(torch.tensor(-80.0))
    if how("sigmoid by tanh"):
        return x * (0.5 + 0.5 * (x / 2).tanh())
    return x / (1 + (torch.exp2(-x * math.log2(math.e)) if how("exp by exp2") else (-x).exp()))


def _gelu(how: Switch, x: Tensor) -> Tensor:
    if how("erf GELU"):
        return 0.5 * x * (1 + (x / math.sqrt(2)).erf())
    if how("sigmoid(1.702 x) GELU"):
        return x * (1.702 * x).sigmoid()
    inner = math.sqrt(2 / math.pi) * (
        x + (0.0447 if how("constant cut to 0.0447") else 0.044715) * x**3
    )
    if how("tanh by (e - 1) / (e + 1)"):
        return 0.5 * x * (1 + ((2 * inner).exp() - 1) / ((2 * inner).exp() + 1))
    return x * (2 * inner).sigmoid() if how("tanh by sigmoid") else 0.5 * x * (1 + inner.tanh())


def gated(name: str, how: Switch, gate: Tensor, up: Tensor) -> Tensor:
    if how("rounds after every step"):
        cube = gate * gate * gate
        return gate * (0.5 + 0.5 * (math.sqrt(2 / math.pi) * (gate + 0.044715 * cube)).tanh()) * up
    if how("gate and up swapped"):
        gate, up = up, gate
    activated = {"silu": _silu, "gelu": _gelu}[name](how, gate.float())
    if how("rounds the activation"):
        activated = rounded(activated, gate.dtype)
    if how("float32 computed in float16"):
        activated = rounded(activated, torch.float16)
    return mul(how, activated, up)


def mul(how: Switch, a: Tensor, b: Tensor) -> Tensor:
    return store(how, a.float() * b.float(), b.dtype)


SUBJECTS = [
    *subjects(
        fused.RMSNORM_RESIDUAL,
        rmsnorm_residual,
        bugs=[
            "no eps",
            "eps fixed at 1e-5",
            "eps outside the root",
            "divides by n - 1",
            "divides by the padded width",
            "norm of x alone",
            "mean subtracted",
            "only the first 4096 columns summed",
            "last partial tile of the sum dropped",
            "squares in half precision",
            "bfloat16 accumulator",
            "residual written into x",
            "strides ignored",
        ],
        variants=["rounds the sum", "rounds after every step"],
    ),
    *subjects(
        fused.SWIGLU,
        functools.partial(gated, "silu"),
        bugs=[
            "gate and up swapped",
            "exp(x) / (1 + exp(x))",
            "gate clamped at 7",
            "NaN swallowed by a clamp",
            "float32 computed in float16",
            "last partial tile not stored",
            "float32 output",
            "strides ignored",
        ],
        variants=["rounds the activation", "exp by exp2", "sigmoid by tanh"],
    ),
    *subjects(
        fused.GEGLU,
        functools.partial(gated, "gelu"),
        bugs=[
            "erf GELU",
            "sigmoid(1.702 x) GELU",
            "constant cut to 0.0447",
            "tanh by (e - 1) / (e + 1)",
        ],
        variants=["rounds the activation", "tanh by sigmoid", "rounds after every step"],
    ),
    *subjects(fused.SILU, silu, bugs=["exp(x) / (1 + exp(x))"], variants=["exp by exp2"]),
    *subjects(fused.MUL, mul, bugs=["last partial tile not stored"], variants=["truncating store"]),
]
