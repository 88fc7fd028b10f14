"""The ops that are one tiled matrix product: sparse products, and convolutions."""

import math

import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import pad

from kernelsuites.backends.triton.launch import launch, listed, padded
from kernelsuites.backends.triton.tiles import dot, load, store

_TILE = 64


@triton.jit
def _block_sparse(
    a: tl.tensor,
    b: tl.tensor,
    counts: tl.tensor,
    tiles: tl.tensor,
    out: tl.tensor,
    m: tl.tensor,
    k: tl.tensor,
    n: tl.tensor,
    TILE: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Visits only the tiles of `a` that are listed for its row of tiles."""
    row = tl.program_id(0)
    rows = row * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    tiles += row * tl.cdiv(k, TILE)
    total = tl.full((TILE, COLUMNS), 0, tl.float32)
    for i in range(tl.load(counts + row)):
        inner = tl.load(tiles + i) * TILE + tl.arange(0, TILE)
        total += dot(load(a, rows, m, k, inner, k), load(b, inner, k, n, columns, n))
    store(out, rows, m, n, columns, n, total)


@triton.jit
def _screened(
    a: tl.tensor,
    diag: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    limit: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    row_bound = tl.sqrt(tl.abs(tl.load(diag + rows, rows < m, 0.0)))
    total = tl.full((TILE, TILE), 0, tl.float32)
    for start in range(0, m, TILE):
        inner = start + tl.arange(0, TILE)
        bound = row_bound[:, None] * tl.sqrt(tl.abs(tl.load(diag + inner, inner < m, 0.0)))[None, :]
        kept = tl.where(bound > limit, load(a, rows, m, m, inner, m).to(tl.float32), 0.0)
        total += dot(kept.to(a.dtype.element_ty), load(b, inner, m, n, columns, n))
    store(out, rows, m, n, columns, n, total)


@triton.jit
def _convolve(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    terms: tl.tensor,
    c_out: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    SIZE: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """A product with the matrix of shifted inputs, which is gathered a tile at a time."""
    pixels = tl.program_id(0) * TILE + tl.arange(0, TILE)
    channels = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.full((TILE, TILE), 0, tl.float32)
    for start in range(0, terms, TILE):
        inner = start + tl.arange(0, TILE)  # an input channel and a tap, as `weight` orders them
        row = (pixels // width)[None, :] + (inner // SIZE % SIZE - SIZE // 2)[:, None]
        column = (pixels % width)[None, :] + (inner % SIZE - SIZE // 2)[:, None]
        inside = (inner < terms)[:, None] & (row >= 0) & (row < height)
        inside &= (column >= 0) & (column < width)
        places = ((inner // (SIZE * SIZE))[:, None] * height + row) * width + column
        total += dot(
            load(weight, channels, c_out, terms, inner, terms), tl.load(x + places, inside, 0.0)
        )
    total += tl.load(bias + channels, channels < c_out, 0.0).to(tl.float32)[:, None]
    store(out, channels, c_out, height * width, pixels, height * width, total)


def bsr_spmm(a: Tensor, b: Tensor, *, block_size: int) -> Tensor:
    m, k = a.shape
    n = b.shape[1]
    tile = min(padded(block_size), _TILE)
    is_stored = pad(a != 0, (0, -k % tile, 0, -m % tile)).unflatten(1, (-1, tile)).any(2)
    counts, tiles = listed(is_stored.unflatten(0, (-1, tile)).any(1))
    out = a.new_empty(m, n)
    grid = (len(counts), triton.cdiv(n, _TILE))
    arguments = a.contiguous(), b.contiguous(), counts, tiles, out, m, k, n
    launch(_block_sparse, grid, *arguments, TILE=tile, COLUMNS=_TILE)
    return out


def spmm(a: Tensor, b: Tensor) -> Tensor:
    return bsr_spmm(a, b, block_size=_TILE)


def screened_spmm(a: Tensor, diag: Tensor, b: Tensor, *, threshold: float) -> Tensor:
    out = a.new_empty(b.shape)
    inputs = (x.contiguous() for x in (a, diag, b))
    grid = tuple(triton.cdiv(size, _TILE) for size in out.shape)
    launch(_screened, grid, *inputs, out, *out.shape, math.sqrt(threshold), TILE=_TILE)
    return out


def conv2d_k3(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    out = x.new_empty(len(weight), *x.shape[1:])
    grid = triton.cdiv(out[0].numel(), _TILE), triton.cdiv(len(out), _TILE)
    inputs = (tensor.contiguous() for tensor in (x, weight, bias))
    launch(
        _convolve,
        grid,
        *inputs,
        out,
        weight[0].numel(),
        *out.shape,
        SIZE=weight.shape[-1],
        TILE=_TILE,
    )
    return out


conv2d_k1 = conv2d_k3
