from __future__ import annotations

import functools
import math

import torch
from benchmarks.audit.subjects import TILE, Switch, one_by_one, rounded, store, subjects, tiles
from torch import Tensor

from kernelsuites import norm

_PROGRAMS = 4  # that share the rows in a backward pass


def _step(how: Switch, x: Tensor, dtype: torch.dtype) -> Tensor:
    return rounded(x, dtype) if how("rounds after every step") else x


def _mean(how: Switch, x: Tensor) -> Tensor:
    width = x.shape[1]
    if how("only the first 4096 columns summed"):
        return x[:, :4096].mean(1, keepdim=True)
    if how("a tile at a time"):
        sums = (x[:, part].sum(1, keepdim=True) for part in tiles(width))
        return functools.reduce(torch.add, sums) / width
    padded = math.ceil(width / TILE) * TILE
    return x.sum(1, keepdim=True) / (padded if how("divides by the padded width") else width)


def _normalised(how: Switch, x: Tensor, eps: float, *, centres: bool) -> tuple[Tensor, Tensor]:
    """Return the normalised rows, and the inverse of their standard deviation or RMS."""
    dtype, width, x = x.dtype, x.shape[1], x.float()
    mean = _mean(how, x) if centres or how("mean subtracted") else torch.zeros(len(x), 1)
    squares = (x - mean).square()
    variance = _mean(how, rounded(squares, dtype) if how("squares in half precision") else squares)
    if how("padding lanes enter the variance"):
        variance += mean.square() * ((1 << (width - 1).bit_length()) - width) / width
    if how("mean of squares less square of mean"):
        variance = _mean(how, x.square()) - mean.square()
    if how("unbiased variance"):
        variance *= width / (width - 1)
    eps = 0 if how("no eps") else 1e-5 if how("eps fixed at 1e-5") else eps
    inverse = (
        1 / (variance.sqrt() + eps) if how("eps outside the root") else (variance + eps).rsqrt()
    )
    if how("statistics kept in the inputs' dtype") or how("rounds after every step"):
        mean, inverse = rounded(mean, dtype), rounded(inverse, dtype)
    if how("statistics kept in float16"):
        mean, inverse = rounded(mean, torch.float16), rounded(inverse, torch.float16)
    if how("one scale and one shift"):
        return x * inverse - mean * inverse, inverse
    return _step(how, _step(how, x - mean, dtype) * inverse, dtype), inverse


def _weighted(how: Switch, x: Tensor, weight: Tensor | None, offset: float) -> Tensor:
    if weight is None or how("weight ignored"):
        return x
    offset = 0 if how("offset ignored") else 1 if how("1 added to the weight") else offset
    return _step(how, x * _step(how, weight.float() + offset, weight.dtype), weight.dtype)


def layer_norm(
    how: Switch, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    y, _ = _normalised(how, x, eps, centres=True)
    if bias is None:
        return store(how, _weighted(how, y, weight, 0), x.dtype)
    if how("bias added before the weight"):
        return store(how, _weighted(how, y + bias, weight, 0), x.dtype)
    return store(how, _weighted(how, y, weight, 0) + bias, x.dtype)


def rms_norm(how: Switch, x: Tensor, weight: Tensor | None, eps: float, offset: float) -> Tensor:
    y, _ = _normalised(how, x, eps, centres=False)
    if how("rounds before the weight"):
        y = rounded(y, x.dtype)
    return store(how, _weighted(how, y, weight, offset), x.dtype)


def _over_rows(how: Switch, terms: Tensor, dtype: torch.dtype) -> Tensor:
    """Sum a gradient of the weight or the bias. Each program takes some rows."""
    share = math.ceil(len(terms) / _PROGRAMS)
    if how("rows left over by the programs dropped") and len(terms) > _PROGRAMS:
        terms = terms[: len(terms) // _PROGRAMS * _PROGRAMS]
    if how("half-precision accumulator"):
        return one_by_one(terms, dtype).to(dtype)
    if how("one row at a time"):
        return one_by_one(terms, torch.float32).to(dtype)
    parts = torch.stack([terms[rows].sum(0) for rows in tiles(len(terms), share)])
    if how("programs overwrite each other's sums"):
        parts = parts[-1:]
    if how("each program's sum is rounded"):
        parts = rounded(parts, dtype)
    return parts.sum(0).to(dtype)


def _backward(
    how: Switch,
    x: Tensor,
    weight: Tensor | None,
    grad_out: Tensor,
    eps: float,
    offset: float,
    *,
    centres: bool,
) -> tuple[Tensor, Tensor | None]:
    step = functools.partial(_step, how, dtype=x.dtype)
    y, inverse = _normalised(how, x, eps, centres=centres)
    upstream = torch.ones_like(y) if how("upstream gradient ignored") else grad_out.float()
    grad = _weighted(how, upstream, weight, offset)
    along = step(y * step(_mean(how, step(grad * y))))
    dx = grad if how("the variance has no gradient") else step(grad - along)
    if centres and not how("the mean has no gradient"):
        dx = step(dx - step(_mean(how, grad)))
    terms = step(upstream * (x.float() if how("dweight from x, not normalised") else y))
    dweight = None if weight is None else _over_rows(how, terms, x.dtype)
    return store(how, dx * inverse, x.dtype), dweight


def layer_norm_backward(
    how: Switch, x: Tensor, weight: Tensor | None, bias: Tensor | None, grad_out: Tensor, eps: float
) -> tuple[Tensor | None, ...]:
    terms = grad_out.float()
    if how("dbias times the weight"):
        terms = _weighted(how, terms, weight, 0)
    dbias = None if bias is None else _over_rows(how, terms, x.dtype)
    return *_backward(how, x, weight, grad_out, eps, 0, centres=True), dbias


_BUGS = [
    "no eps",
    "eps fixed at 1e-5",
    "eps outside the root",
    "divides by the padded width",
    "only the first 4096 columns summed",
    "squares in half precision",
    "weight ignored",
    "1 added to the weight",
    "strides ignored",
]
_VARIANTS = ["a tile at a time", "rounds after every step"]
_BACKWARD_BUGS = [
    "upstream gradient ignored",
    "the variance has no gradient",
    "dweight from x, not normalised",
    "programs overwrite each other's sums",
    "rows left over by the programs dropped",
    "half-precision accumulator",
    "statistics kept in float16",
    "eps fixed at 1e-5",
    "strides ignored",
]
_BACKWARD_VARIANTS = [
    *_VARIANTS,
    "one row at a time",
    "each program's sum is rounded",
    "statistics kept in the inputs' dtype",
]

SUBJECTS = [
    *subjects(
        norm.LAYER_NORM,
        layer_norm,
        bugs=[
            *_BUGS,
            "padding lanes enter the variance",
            "mean of squares less square of mean",
            "unbiased variance",
            "bias added before the weight",
        ],
        variants=[*_VARIANTS, "one scale and one shift"],
    ),
    *subjects(
        norm.LAYER_NORM_BACKWARD,
        layer_norm_backward,
        bugs=[
            *_BACKWARD_BUGS,
            "padding lanes enter the variance",
            "the mean has no gradient",
            "dbias times the weight",
        ],
        variants=[*_BACKWARD_VARIANTS, "one scale and one shift"],
    ),
    *subjects(
        norm.RMS_NORM,
        rms_norm,
        bugs=[*_BUGS, "mean subtracted", "offset ignored"],
        variants=[*_VARIANTS, "rounds before the weight"],
    ),
    *subjects(
        norm.RMS_NORM_BACKWARD,
        functools.partial(_backward, centres=False),
        bugs=[*_BACKWARD_BUGS, "offset ignored"],
        variants=_BACKWARD_VARIANTS,
    ),
]
