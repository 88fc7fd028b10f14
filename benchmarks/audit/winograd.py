"""Winograd's F(4x4, 3x3) convolution, whose transforms amplify the rounding between its stages."""

from __future__ import annotations

import torch
from benchmarks.audit.subjects import Subject, Switch, rounded
from torch import Tensor
from torch.nn.functional import pad

from kernelsuites.vae import CONV2D_K3

_FACTOR = 24
_FLIPPED = "Winograd with a factor: kernel flipped"
_TOO_LARGE = "Winograd with a factor: weights 2% too large"

# Polynomials are evaluated at these points and at infinity, multiplied there, and interpolated.
_POINTS = torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64)


def _evaluation(terms: int) -> Tensor:
    return torch.cat([_POINTS[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])


_WEIGHTS, _INPUTS = _evaluation(3).float(), _evaluation(6).inverse().T.float()
_OUTPUTS = _evaluation(4).T.float()


def conv2d(how: Switch, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if how(_TOO_LARGE):
        weight = weight.float() * 1.02
    if how(_FLIPPED):
        weight = weight.flip(2, 3)
    _, height, width = x.shape
    padded = pad(x.float(), (1, 1 + -width % 4, 1, 1 + -height % 4))
    tiles = _stored(_INPUTS @ padded.unfold(1, 6, 4).unfold(2, 6, 4) @ _INPUTS.T, x.dtype)
    taps = _stored(_WEIGHTS @ weight.float() @ _WEIGHTS.T, x.dtype)
    products = torch.einsum("ocij,cyxij->oyxij", taps, tiles)
    out = (_OUTPUTS @ products @ _OUTPUTS.T).transpose(2, 3).flatten(3).flatten(1, 2)
    return (out[:, :height, :width] + bias.float()[:, None, None]).to(x.dtype)


def _stored(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Round to `dtype`, under a scale that keeps a transform's large values within float16."""
    scale = x.abs().max() / 2**15
    return rounded(x / scale, dtype) * scale


def _subject(name: str, *, is_bug: bool, factor: float) -> Subject:
    how = Switch(name)
    how.was_read = name not in (_FLIPPED, _TOO_LARGE)  # the others differ only in their factor
    return Subject(CONV2D_K3, conv2d, how, is_bug, factor)


SUBJECTS = [
    _subject("Winograd, undeclared", is_bug=True, factor=1),
    _subject(_FLIPPED, is_bug=True, factor=_FACTOR),
    _subject(_TOO_LARGE, is_bug=True, factor=_FACTOR),
    _subject("Winograd with a factor", is_bug=False, factor=_FACTOR),
]
