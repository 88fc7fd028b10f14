from __future__ import annotations

import math

import torch
from benchmarks.audit import softmax
from benchmarks.audit.subjects import Switch, dot, rounded, store, subjects
from torch import Tensor

from kernelrefs.sparse import expand_mask, taking_part
from kernelsuites import sparse


def spmm(how: Switch, a: Tensor, b: Tensor) -> Tensor:
    if how("negative entries dropped"):
        a = a.clamp(min=0)
    if how("entries under 1e-4 dropped"):
        a = a.where(~(a.abs() < 1e-4), 0)
    if how("NaN entries dropped"):
        a = a.nan_to_num(0)
    if how("at most 256 entries a row"):
        a = a.where((a != 0).cumsum(1) <= 256, 0)
    out = dot(how, a, b)
    if how("empty rows not written"):
        out[~a.any(1)] = 1
    return store(how, out, a.dtype)


def bsr_spmm(how: Switch, a: Tensor, b: Tensor, block_size: int) -> Tensor:
    row, column = (torch.arange(length) // block_size for length in a.shape)
    if how("a block's first entry decides if it is stored"):
        a = a.where(a[::block_size, ::block_size][row][:, column] != 0, 0)
    if how("last partial block row dropped"):
        a = a.where(row[:, None] < len(a) // block_size, 0)
    return spmm(how, a, b)


def screened_spmm(how: Switch, a: Tensor, diag: Tensor, b: Tensor, threshold: float) -> Tensor:
    diag = diag.half().float() if how("diag in float16") else diag
    root = (diag if how("no abs") else diag.abs()).sqrt()
    bound = root[:, None] * (root[:, None] if how("row's bound used twice") else root)
    limit = threshold if how("no root of the threshold") else math.sqrt(threshold)
    keep = bound >= limit if how("keeps what equals the threshold") else bound > limit
    if how("compares squares"):
        keep = (diag[:, None] * diag).abs() > threshold
    return spmm(how, a.where(keep | how("threshold ignored"), 0), b)


def _visible(how: Switch, block_mask: Tensor, block_size: int, length: int) -> Tensor:
    if how("mask transposed"):
        block_mask = block_mask.T
    if how("diagonal blocks always kept"):
        block_mask = block_mask | torch.eye(len(block_mask), dtype=torch.bool)
    size = 128 if how("block size fixed at 128") else block_size
    return expand_mask(block_mask | how("mask ignored"), size, length)


def attention(
    how: Switch, q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, block_size: int, scale: float
) -> Tensor:
    out, _ = softmax.attend(how, q, k, v, _visible(how, block_mask, block_size, len(q)), scale)
    return store(how, out, q.dtype)


def backward(how: Switch, *tensors: Tensor, block_size: int, scale: float) -> list[Tensor]:
    dtype, visible = tensors[0].dtype, _visible(how, tensors[3], block_size, len(tensors[0]))
    q, k, v, _, grad = (x.float() for x in tensors)
    queries, keys = taking_part(visible, grad)
    q, grad, k, v, visible = q[queries], grad[queries], k[keys], v[keys], visible[queries][:, keys]
    out, lse = softmax.attend(how, q, k, v, visible, scale)
    weights = (q @ k.T * scale - lse[:, None]).exp()
    weights = weights * visible if how("masks by multiplying") else weights.where(visible, 0)
    grad_weights = grad @ v.T
    delta = (grad * rounded(out, dtype)).sum(1, keepdim=True)
    if how("delta from the weights"):
        delta = (grad_weights * weights).sum(1, keepdim=True)
    grad_scores = weights * (grad_weights - (0 if how("no delta") else delta))
    if how("half-precision probabilities"):
        weights, grad_scores = rounded(weights, dtype), rounded(grad_scores, dtype)

    def product(a: Tensor, b: Tensor, output: str) -> Tensor:
        if how(f"half-precision accumulator for {output}"):
            return dot(Switch("half-precision accumulator"), a.to(dtype), b)
        return a @ b

    dq = product(grad_scores, k, "dq") * (1 if how("dq not scaled") else scale)
    dk = grad_scores.T @ q * (q.shape[1] ** -0.5 if how("dk with the default scale") else scale)
    if how("dv misses the last partial block of queries"):
        weights[queries.nonzero()[:, 0] >= len(queries) // block_size * block_size] = 0
    gradients = [torch.zeros(x.shape) for x in tensors[:3]]
    gradients[0][queries], gradients[1][keys] = dq, dk
    gradients[2][keys] = product(weights.T, grad, "dv")
    return [store(how, x, dtype) for x in gradients]


SUBJECTS = [
    *subjects(
        sparse.SPMM,
        spmm,
        bugs=[
            "negative entries dropped",
            "entries under 1e-4 dropped",
            "NaN entries dropped",
            "at most 256 entries a row",
            "empty rows not written",
            "half-precision accumulator",
            "TF32, undeclared",
            "strides ignored",
        ],
        variants=["sum in reverse", "split K"],
    ),
    *subjects(
        sparse.BSR_SPMM,
        bsr_spmm,
        bugs=[
            "a block's first entry decides if it is stored",
            "last partial block row dropped",
            "last partial tile of the sum dropped",
            "half-precision accumulator",
        ],
        variants=["one term at a time", "split K"],
    ),
    *subjects(
        sparse.SCREENED_SPMM,
        screened_spmm,
        bugs=[
            "threshold ignored",
            "no root of the threshold",
            "no abs",
            "keeps what equals the threshold",
            "row's bound used twice",
            "diag in float16",
            "half-precision accumulator",
        ],
        variants=["compares squares", "truncating store"],
    ),
    *subjects(
        sparse.BLOCK_SPARSE_ATTENTION,
        attention,
        bugs=[
            *softmax.BUGS,
            "mask ignored",
            "mask transposed",
            "diagonal blocks always kept",
            "block size fixed at 128",
            "masks with -1e4",
            "NaN where no key is seen",
        ],
        variants=[*softmax.VARIANTS[:2], "half-precision scores"],
    ),
    *subjects(
        sparse.BLOCK_SPARSE_ATTENTION_BACKWARD,
        backward,
        bugs=[
            "no delta",
            "dq not scaled",
            "dk with the default scale",
            "dv misses the last partial block of queries",
            "mask transposed",
            "masks by multiplying",
            "half-precision accumulator for dq",
            "half-precision accumulator for dv",
            "strides ignored",
        ],
        variants=["delta from the weights", "half-precision probabilities"],
    ),
]
