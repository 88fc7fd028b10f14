from __future__ import annotations

import itertools

import torch
from benchmarks.audit import softmax
from benchmarks.audit.subjects import Switch, dot, rounded, store, subjects
from torch import Tensor
from torch.nn.functional import pad

from kernelsuites import vae


def conv2d(how: Switch, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    (channels, height, width), taps = x.shape, weight.shape[-1]
    if how("kernel flipped"):
        weight = weight.flip(2, 3)
    if how("taps transposed"):
        weight = weight.transpose(2, 3)
    padded = pad(x, [taps // 2] * 4, "replicate" if how("edges repeated") else "constant")
    if how("rows run into each other"):
        flat = pad(x.flatten(1), [width + 1] * 2)
        padded = flat.as_strided((channels, height + 2, width + 2), (flat.stride(0), width, 1))
    places = itertools.product(range(taps), repeat=2)
    windows = torch.cat([padded[:, r : r + height, c : c + width].flatten(1) for r, c in places])
    out = dot(how, weight.permute(0, 2, 3, 1).flatten(1), windows)
    if how("rounds before the bias"):
        out = rounded(out, x.dtype)
    if how("bias of the first 128 channels reused"):
        bias = bias[torch.arange(len(bias)) % 128]
    times = (
        0 if how("no bias") else -(-channels // 128) if how("bias added per 128 channels") else 1
    )
    out += times * bias.float()[:, None]
    if how("pixels past the last 512 dropped") and out.shape[1] > 512:
        out[:, out.shape[1] // 512 * 512 :] = 0
    return store(how, out, x.dtype).reshape(-1, height, width)


def attention(how: Switch, q: Tensor, k: Tensor, v: Tensor, scale: float) -> Tensor:
    if how("only the first 256 channels scored"):
        q, k = q[:, :256], k[:, :256]
    visible = torch.ones(len(q), len(k), dtype=torch.bool)
    return store(how, softmax.attend(how, q, k, v, visible, scale)[0], q.dtype)


SUBJECTS = [
    *subjects(
        vae.CONV2D_K1,
        conv2d,
        bugs=[
            "no bias",
            "bias added per 128 channels",
            "bias of the first 128 channels reused",
            "pixels past the last 512 dropped",
            "last partial tile of the sum dropped",
            "half-precision accumulator",
        ],
        variants=["rounds before the bias", "split K"],
    ),
    *subjects(
        vae.CONV2D_K3,
        conv2d,
        bugs=[
            "kernel flipped",
            "taps transposed",
            "edges repeated",
            "rows run into each other",
            "half-precision accumulator",
            "TF32, undeclared",
            "strides ignored",
        ],
        variants=["rounds before the bias", "one term at a time"],
    ),
    *subjects(
        vae.VAE_ATTENTION,
        attention,
        bugs=[*softmax.BUGS, "only the first 256 channels scored"],
        variants=[*softmax.VARIANTS, "truncating store"],
    ),
]
