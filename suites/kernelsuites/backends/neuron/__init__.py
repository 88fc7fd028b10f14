"""The host's side of the VAE's NKI kernels: padding, shifted inputs and transposed weights.

KERNELGRID_VAE_CONV2D and KERNELGRID_VAE_ATTENTION can name modules to use in place of ours.
"""

from __future__ import annotations

import importlib
import itertools
import os
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from kernelgrid import Unsupported
from kernelsuites.backends.neuron.launch import IS_SIMULATED, launch

RUNS_ON = "cpu" if IS_SIMULATED else "neuron"

_CHANNELS, _POSITIONS = 128, 512
_FAR = 2.0**14  # its square, negated, is the score of a padded key


def _module(name: str) -> Any:
    chosen = os.environ.get(f"KERNELGRID_{name.upper()}")
    return importlib.import_module(chosen or f"{__name__}.kernels")


_CONV2D, _ATTENTION = _module("vae_conv2d"), _module("vae_attention")


def _need_its_dtype(module: Any, x: Tensor) -> None:
    dtypes = getattr(module, "DTYPES", ("bfloat16",))
    if str(x.dtype).removeprefix("torch.") not in dtypes:
        raise Unsupported(f"{module.__name__} takes {', '.join(dtypes)} only")


def _padded(x: Tensor, rows: int, columns: int) -> Tensor:
    """Pad with zeros, up to multiples of `rows` and `columns`."""
    return pad(x, (0, -x.shape[1] % columns, 0, -x.shape[0] % rows))


def _convolve(kernel: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve as a product with a block of rows for each tap: (3 kh + kw) Cin + c, Cin padded."""
    _need_its_dtype(_CONV2D, x)
    _, height, width = x.shape
    size = weight.shape[-1]
    framed = pad(x, [size // 2] * 4)
    taps = list(itertools.product(range(size), repeat=2))
    windows = (framed[:, kh : kh + height, kw : kw + width].flatten(1) for kh, kw in taps)
    shifted = torch.cat([_padded(window, _CHANNELS, _POSITIONS) for window in windows])
    slices = torch.cat([_padded(weight[:, :, kh, kw].T, _CHANNELS, _CHANNELS) for kh, kw in taps])
    out = launch(kernel, shifted, slices, _padded(bias[:, None], _CHANNELS, 1), height * width)
    return out[: len(bias), : height * width].reshape(-1, height, width)


def conv2d_k1(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _convolve(_CONV2D.vae_conv2d_k1, x, weight, bias)


def conv2d_k3(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _convolve(_CONV2D.vae_conv2d_k3_shifted, x, weight, bias)


def vae_attention(q: Tensor, k: Tensor, v: Tensor, *, scale: float) -> Tensor:
    _need_its_dtype(_ATTENTION, q)
    length, depth = q.shape
    # The kernel takes no mask, and a key of zeros would score 0 and draw weight. So one spare
    # channel gives the padded keys a score too low to count.
    spare = 1 if length % _POSITIONS else 0
    q, k, v = (_padded(pad(x, (0, spare)), _POSITIONS, _CHANNELS) for x in (q, k, v))
    if spare:
        q[:, depth] = _FAR
        k[length:, depth] = -_FAR
    inputs = q.T[None], k.T[None], v[None], torch.eye(_CHANNELS, dtype=q.dtype)
    return launch(_ATTENTION.vae_self_attention, *inputs, softmax_scale=scale)[:length, 0, :depth]
