"""The convolutions and the attention of a VAE decoder, on true, unpadded shapes."""

from __future__ import annotations

import itertools

import torch
from torch import Tensor
from torch.nn.functional import pad

from kernelrefs.steps import blocks, matmul, softmax, summed, wide


def conv2d_k1(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _same_size_convolution(x, weight, bias)


def conv2d_k3(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _same_size_convolution(x, weight, bias)


def _same_size_convolution(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve x (Cin, H, W) with weight (Cout, Cin, k, k): a matmul per tap, in a single sum."""
    _, height, width = x.shape
    size = weight.shape[-1]
    padded = pad(wide(x), [size // 2] * 4)
    taps = wide(weight)
    total = padded.new_zeros(len(weight), height * width)
    for row, column in itertools.product(range(size), repeat=2):
        window = padded[:, row : row + height, column : column + width]
        total.addmm_(taps[:, :, row, column], window.flatten(1))
    rounded = summed(total, weight[0].numel(), x.dtype)
    return rounded.reshape(-1, height, width) + bias[:, None, None]


def vae_attention(q: Tensor, k: Tensor, v: Tensor, *, scale: float) -> Tensor:
    """Attend with one head and no mask. q, k and v are (S, D)."""
    weights = (softmax(matmul(q[rows], k.T) * scale)[0] for rows in blocks(len(q), len(k)))
    return torch.cat([matmul(block, v) for block in weights])
