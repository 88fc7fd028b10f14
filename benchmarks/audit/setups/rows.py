"""Ops on one row or one element at a time: softmax, norms, rotary embeddings and updates."""

from __future__ import annotations

from functools import partial

import torch
from benchmarks.audit.setups.common import Setup, in_float32, normal, with_last_column
from torch import Tensor, bfloat16, float16, float32, float64
from torch.nn import functional as F

EPS = 1e-5


def softmax(x: Tensor) -> Tensor:
    weights = (x - x.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


def softmax_without_tail(x: Tensor) -> Tensor:
    return x.exp() / x[:, :128].exp().sum(-1, keepdim=True)


def log_softmax(x: Tensor) -> Tensor:
    return x - x.logsumexp(-1, keepdim=True)


def torch_layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], weight, bias, EPS)


def layer_norm(
    x: Tensor, weight: Tensor, bias: Tensor, *, correction: int = 0, padding: int = 0
) -> Tensor:
    mean = x.mean(-1, keepdim=True)
    squares = (F.pad(x, (0, padding)) - mean).square().sum(-1, keepdim=True)
    return (x - mean) * (squares / (x.shape[-1] - correction) + EPS).rsqrt() * weight + bias


def autograd_layer_norm(x: Tensor, weight: Tensor, dy: Tensor) -> tuple[Tensor, ...]:
    leaves = [t.detach().requires_grad_() for t in (x, weight, torch.zeros_like(weight))]
    with torch.enable_grad():
        return torch.autograd.grad(torch_layer_norm(*leaves), leaves, dy)


def layer_norm_backward(
    x: Tensor, weight: Tensor, dy: Tensor, *, centred: bool = True
) -> tuple[Tensor, ...]:
    rstd = (x.var(-1, correction=0, keepdim=True) + EPS).rsqrt()
    unit, scaled = (x - x.mean(-1, keepdim=True)) * rstd, dy * weight
    dx = scaled - unit * (scaled * unit).mean(-1, keepdim=True)
    if centred:
        dx = dx - scaled.mean(-1, keepdim=True)
    return dx * rstd, (dy * unit).sum(0), dy.sum(0)


def bias_gradient_in_half(x: Tensor, weight: Tensor, dy: Tensor) -> Tensor:
    total = torch.zeros_like(weight)
    for row in dy:
        total += row
    return total


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + EPS).rsqrt() * weight


def llama_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return weight * (wide * (wide.square().mean(-1, keepdim=True) + EPS).rsqrt()).to(x.dtype)


def mixed_norm_arguments(generator: torch.Generator) -> tuple[Tensor, ...]:
    return normal(bfloat16, (32, 200))(generator) + normal(float32, (200,))(generator)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    left, right = x.chunk(2, -1)
    return torch.cat([left * cos - right * sin, right * cos + left * sin], -1)


def rope_arguments(generator: torch.Generator) -> tuple[Tensor, ...]:
    x, angles = normal(bfloat16, (2, 40, 64), (2, 40, 32))(generator)
    return x, angles.cos(), angles.sin()


def rope(x: Tensor, *, angles_in: torch.dtype | None = None, start: int = 0) -> Tensor:
    dtype = angles_in or x.dtype
    length, width = x.shape[-2:]
    rates = 10000 ** -(torch.arange(0, width, 2, dtype=dtype) / width)
    angles = torch.arange(start, start + length).to(dtype)[:, None] * rates
    return rotate(x, angles.cos(), angles.sin()).to(x.dtype)


def rope_by_exp(x: Tensor) -> Tensor:
    """The same float32 angles by another formula, as a compiler may choose."""
    length, width = x.shape[-2:]
    rates = (torch.arange(0, width, 2) * -torch.tensor(10000.0).log() / width).exp()
    angles = torch.arange(length)[:, None] * rates
    return rotate(x, angles.cos(), angles.sin())


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def sgd(weight: Tensor, gradient: Tensor) -> Tensor:
    return weight - 1e-3 * gradient


SETUPS = [
    Setup(
        "softmax in bfloat16",
        lambda x: torch.softmax(x, -1),
        normal(bfloat16, (64, 1000), scale=3),
        correct={"float32 inside": in_float32(softmax)},
        wrong={"the sum stops at the first tile": in_float32(softmax_without_tail)},
        within_rounding={
            "padded with 0": in_float32(lambda x: softmax(F.pad(x, (0, 24)))[:, :1000])
        },
    ),
    Setup(
        "textbook softmax in float16",
        softmax,
        normal(float16, (64, 130)),
        correct={"torch": lambda x: x.softmax(-1), "float32 inside": in_float32(softmax)},
        wrong={"the sum lacks two columns": in_float32(softmax_without_tail)},
    ),
    Setup(
        "log-softmax",
        lambda x: F.log_softmax(x, -1),
        normal(float32, (64, 1000), scale=3),
        correct={"by logsumexp": log_softmax, "log of softmax": lambda x: softmax(x).log()},
        wrong={"an epsilon in the log": lambda x: (softmax(x) + 1e-9).log()},
    ),
    Setup(
        "softmax in float64",
        lambda x: torch.softmax(x, -1),
        normal(float64, (64, 200)),
        correct={"textbook": softmax, "exp of log-softmax": lambda x: log_softmax(x).exp()},
        wrong={"float32 inside": in_float32(softmax)},
    ),
    Setup(
        "layer norm in bfloat16",
        torch_layer_norm,
        normal(bfloat16, (64, 1000), (1000,), (1000,), mean=3),
        correct={"float32 inside": in_float32(layer_norm)},
        wrong={"padding enters the variance": in_float32(partial(layer_norm, padding=24))},
        within_rounding={"variance over n - 1": in_float32(partial(layer_norm, correction=1))},
    ),
    Setup(
        "layer norm in float32",
        torch_layer_norm,
        normal(float32, (64, 1000), (1000,), (1000,)),
        correct={"two passes": layer_norm},
        wrong={
            "variance over n - 1": partial(layer_norm, correction=1),
            "output rounded to bfloat16": lambda *args: layer_norm(*args).bfloat16().float(),
        },
    ),
    Setup(
        "layer norm's gradients",
        autograd_layer_norm,
        normal(float16, (32, 200), (200,), (32, 200)),
        correct={"by hand": in_float32(layer_norm_backward)},
        wrong={"dx lacks the mean's term": in_float32(partial(layer_norm_backward, centred=False))},
    ),
    # torch's CPU kernel adds these rows in bfloat16, which makes it a poor baseline.
    Setup(
        "layer norm's bias gradient over 4,096 rows",
        lambda x, weight, dy: autograd_layer_norm(x, weight, dy)[2],
        normal(bfloat16, (4096, 128), (128,), (4096, 128)),
        correct={"float32 inside": in_float32(lambda x, weight, dy: dy.sum(0))},
        wrong={
            "32 rows dropped": in_float32(lambda x, weight, dy: dy[:-32].sum(0)),
            "a bfloat16 accumulator": bias_gradient_in_half,
        },
    ),
    Setup(
        "RMS norm in bfloat16 with float32 weights",
        lambda x, weight: rms_norm(x, weight).to(x.dtype),
        mixed_norm_arguments,
        correct={"float32 inside": in_float32(rms_norm)},
        wrong={"mean subtracted": in_float32(lambda x, w: F.layer_norm(x, w.shape, w))},
    ),
    Setup(
        "Llama's norm, which calls float() and casts back",
        llama_norm,
        normal(bfloat16, (32, 200), (200,)),
        correct={"rounded once": in_float32(rms_norm), "itself": llama_norm},
        wrong={"one added to the weight": in_float32(lambda x, w: rms_norm(x, 1 + w))},
    ),
    Setup(
        "RoPE with given tables",
        rotate,
        rope_arguments,
        correct={"float32 inside": in_float32(rotate)},
        wrong={"every batch row uses the first table": lambda x, c, s: rotate(x, c[:1], s[:1])},
    ),
    Setup(
        "RoPE whose reference makes its angles in bfloat16",
        rope,
        normal(bfloat16, (2048, 64)),
        correct={"float32 angles": in_float32(rope)},
        wrong={"position off by one": in_float32(partial(rope, start=1)), "bfloat16 angles": rope},
    ),
    Setup(
        "RoPE whose reference pins its angles to float32",
        partial(rope, angles_in=float32),
        normal(float32, (2048, 64)),
        correct={"float64 angles": partial(rope, angles_in=float64), "rates by exp": rope_by_exp},
        wrong={"position off by one": partial(rope, start=1)},
    ),
    Setup(
        "SwiGLU",
        swiglu,
        normal(bfloat16, (32, 300), (32, 300)),
        correct={"float32 inside": in_float32(lambda g, up: g / (1 + (-g).exp()) * up)},
        wrong={
            "GELU for SiLU": lambda gate, up: F.gelu(gate) * up,
            "a column 20% too large": lambda g, up: with_last_column(swiglu(g, up), times=1.2),
        },
    ),
    Setup(
        "an SGD step in bfloat16",
        sgd,
        normal(bfloat16, (64, 200), (64, 200)),
        correct={"float32 inside": in_float32(sgd)},
        wrong={"no learning rate": torch.sub},
        within_rounding={"does nothing": lambda weight, gradient: weight.clone()},
    ),
    # The slip is the caller's: the reference is handed what the kernel has already changed.
    Setup(
        "an in-place kernel called inside the line",
        F.silu,
        normal(bfloat16, (32, 200)),
        correct={"on a copy": lambda x: F.silu(x.clone(), inplace=True)},
        wrong={"on the reference's argument": partial(F.silu, inplace=True)},
    ),
]
