from __future__ import annotations

import torch
from benchmarks.audit.subjects import TILE, Switch, rounded, store, subjects
from torch import Tensor

from kernelsuites import rope as suite


def _tables(how: Switch, cos: Tensor, sin: Tensor, dtype: torch.dtype) -> Tensor:
    """Return cos and sin as (2, batch or 1, tokens, 1, pairs)."""
    tables = torch.stack([cos, sin]).float().reshape(2, -1, cos.shape[-2], 1, cos.shape[-1])
    if how("every batch row takes the first row's angles"):
        tables = tables[:, :1]
    if how("every token takes the first token's angles"):
        tables = tables[:, :, :1]
    if how("sin worked out from cos"):
        tables[1] = (1 - tables[0].square()).clamp(min=0).sqrt() * tables[1].sign()
    if how("tables rounded to bfloat16"):
        return rounded(tables, torch.bfloat16)
    is_rounded = how("tables rounded to x's dtype") or how("rounds after every step")
    return rounded(tables, dtype) if is_rounded else tables


def _turned(how: Switch, x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    pairs, head = cos.shape[-1], x.shape[-1]
    index = torch.arange(pairs)
    if how("always adjacent pairs") or (interleaved and not how("always split halves")):
        first, second = 2 * index, 2 * index + 1
    else:
        first, second = index, index + (head // 2 if how("halves of the whole head") else pairs)
    if how("the end of the head is turned"):
        first, second = first + head - 2 * pairs, second + head - 2 * pairs

    def product(a: Tensor, b: Tensor) -> Tensor:
        return rounded(a * b, x.dtype) if how("rounds after every step") else a * b

    a, b = x[..., first].float(), x[..., second].float()
    out = x.float().clone()
    if how("the rest of the head is not copied"):
        out.zero_()
    out[..., first] = product(a, cos) - product(b, sin)
    if how("the second half reads the new first half"):
        a = out[..., first]
    out[..., second] = product(b, cos) + product(a, sin)
    if how("only 32 heads are turned"):
        out[:, :, TILE:] = x[:, :, TILE:]
    return store(how, out, x.dtype)


def rope(how: Switch, x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    cos, sin = _tables(how, cos, sin, x.dtype)
    return _turned(how, x, cos, -sin if how("turns the wrong way") else sin, interleaved)


def rope_backward(
    how: Switch, x: Tensor, cos: Tensor, sin: Tensor, grad_out: Tensor, interleaved: bool
) -> Tensor:
    cos, sin = _tables(how, cos, sin, x.dtype)
    if how("the inverse, not the transpose"):
        cos, sin = (table / (cos.square() + sin.square()) for table in (cos, sin))
    return _turned(how, grad_out, cos, sin if how("turns forwards") else -sin, interleaved)


_BUGS = [
    "always adjacent pairs",
    "always split halves",
    "every batch row takes the first row's angles",
    "the rest of the head is not copied",
    "strides ignored",
]
_VARIANTS = ["tables rounded to x's dtype", "rounds after every step"]

SUBJECTS = [
    *subjects(
        suite.ROPE,
        rope,
        bugs=[
            *_BUGS,
            "turns the wrong way",
            "every token takes the first token's angles",
            "halves of the whole head",
            "the end of the head is turned",
            "the second half reads the new first half",
            "only 32 heads are turned",
            "sin worked out from cos",
            "tables rounded to bfloat16",
            "last partial tile not stored",
        ],
        variants=_VARIANTS,
    ),
    *subjects(
        suite.ROPE_BACKWARD,
        rope_backward,
        bugs=[*_BUGS, "turns forwards", "the inverse, not the transpose"],
        variants=_VARIANTS,
    ),
]
