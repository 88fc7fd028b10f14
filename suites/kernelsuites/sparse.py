"""The `sparse` suite: CSR, block and screened products, and block-sparse attention."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from kernelrefs import sparse
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import LAYOUTS, Case, Draw, Keyless, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.scores import attention_tensors


def spmm_inputs(
    draw: Draw,
    shape: tuple[int, int, int] = (70, 90, 40),
    density: float = 0.3,
    size: float = 1,
    mean: float = 0,
    empty_rows: bool = False,
    nan: bool = False,
) -> Call:
    m, k, n = shape
    values = size * draw.normal(m, k) + mean
    is_stored = draw.uniform(m, k) < density
    a = torch.where(is_stored, values, values * 0)  # a dropped entry keeps its sign, as -0.0
    if empty_rows:
        a[0] = a[-1] = a[10:30] = a[:, -1] = 0
    if nan:
        a[3, 5] = torch.nan
    return Call(*draw.rounded(a, draw.normal(k, n) + mean))


def block_pattern(draw: Draw, name: str, rows: int, columns: int) -> Tensor:
    row, column = torch.arange(rows)[:, None], torch.arange(columns)
    return {
        "dense": (row >= 0) & (column >= 0),
        "top-and-left": (row == 0) | (column == 0),
        "left-column": (row >= 0) & (column == 0),
        "diagonal": row == column,
        "local": (row - column).abs() <= 1,
        "dilated": (row - column) % 2 == 0,
        "causal": column <= row,
        "random": (draw.uniform(rows, columns) < 0.4) | (column == (row + 1) % columns),
        "gaps": (row != 1) & (column != 0) & (column != row),  # an empty row and column
    }[name]


def bsr_inputs(
    draw: Draw,
    shape: tuple[int, int, int] = (96, 128, 40),
    block_size: int = 32,
    pattern: str = "random",
    density: float = 1,
    **options: Any,
) -> Call:
    a, b = spmm_inputs(draw, shape, density, **options).args
    row, column = (torch.arange(length) // block_size for length in a.shape)
    stored = block_pattern(draw, pattern, int(row[-1]) + 1, int(column[-1]) + 1)
    return Call(a.where(stored[row][:, column], 0), b, block_size=block_size)


def screened_inputs(
    draw: Draw,
    n: int = 100,
    columns: int = 40,
    threshold: float = 0.5,
    signed: bool = False,
    size: float = 1,
    mean: float = 0,
) -> Call:
    # Powers of 2**(1/4), shifted so that no product of two comes within 9% of the threshold.
    exponents = (draw.uniform(n) * 25).floor() - 12 + 0.25
    diag = math.sqrt(threshold or 1) * size * 2 ** (exponents / 4)
    if signed:
        diag *= draw.normal(n).sign()
        diag[::7] = 0
    a, b = draw.rounded(draw.normal(n, n) + mean, draw.normal(n, columns) + mean)
    return Call(a, diag, b, threshold=threshold)


def attention_inputs(
    draw: Draw,
    length: int = 96,
    head: int = 32,
    block_size: int = 32,
    mask: str = "random",
    scale: float | None = None,
    logits: str = "normal",
    top_only: bool = False,
) -> Call:
    """Make q, k, v and a mask of blocks.

    With `top_only`, the first block of v is zero. A query that sees only that block then gives
    an exact zero, which does not dilute the error of the queries that see more.
    """
    scale = scale or head**-0.5
    q, k, v = attention_tensors(draw, (length, head), (length, head), scale, logits)
    if top_only:
        v[:block_size] = 0
    blocks = math.ceil(length / block_size)
    block_mask = block_pattern(draw, mask, blocks, blocks)
    return Call(q, k, v, block_mask, block_size=block_size, scale=scale)


def backward_inputs(
    draw: Draw, mean: float = 0, tied: bool = False, top_only: bool = False, **options: Any
) -> Call:
    """Make attention's inputs, and an upstream gradient.

    A `mean` in that gradient makes dv a sum that does not cancel. v `tied` to k does so for dq.
    With `top_only`, just the first block of queries gets a gradient.
    """
    call = attention_inputs(draw, **options)
    if tied:
        call.args[2].copy_(call.args[1])
    grad_out = draw.normal(*call.args[0].shape) + mean
    if top_only:
        grad_out[call.kwargs["block_size"] :] = 0
    return Call(*call.args, *draw.rounded(grad_out), **call.kwargs)


def keyless_rows(call: Call) -> Tensor:
    q, _, _, block_mask = call.args[:4]
    rows: Tensor = ~block_mask.any(1)[torch.arange(len(q)) // call.kwargs["block_size"]]
    return rows


def product_flops(call: Call) -> float:
    """Count the operations on entries that are not zero, including those that are screened out."""
    return float(2 * call.args[0].count_nonzero() * call.args[-1].shape[1])


def attention_flops(call: Call) -> float:
    q, _, _, block_mask = call.args[:4]
    pairs = sparse.expand_mask(block_mask, call.kwargs["block_size"], len(q)).sum()
    return float(4 * pairs * q.shape[1])


SPMM = Op(
    sparse.spmm,
    spmm_inputs,
    [
        Case("128x128x64", shape=(128, 128, 64), density=0.6, timed=True),
        Case("256x128x32", shape=(256, 128, 32), density=0.1),
        Case("1x1x1", shape=(1, 1, 1), density=1),
        Case("127x129x33", shape=(127, 129, 33)),
        Case("one-column", shape=(300, 61, 1)),
        Case("many-columns", shape=(9, 40, 515)),
        Case("long-sum", shape=(16, 4099, 32), density=0.9, mean=0.5),
        Case("empty-rows", empty_rows=True),
        Case("all-zero", density=0),
        Case("tiny-entries", size=1e-4),
        Case("nan-entry", nan=True),
        *LAYOUTS,
        Case("2048x2048x256", shape=(2048, 2048, 256), density=0.02, tier="full", timed=True),
    ],
    flops=product_flops,
    further_cases=[
        *layouts_and_state(shape=(24, 40, 64)),
        guarded("empty-rows", shape=(35, 67, 17), empty_rows=True),
    ],
)
BSR_SPMM = Op(
    sparse.bsr_spmm,
    bsr_inputs,
    [
        Case("2x2-dense", shape=(256, 256, 64), block_size=128, pattern="dense", timed=True),
        Case("2x2-diagonal", shape=(256, 256, 32), block_size=128, pattern="diagonal"),
        Case("1x1x1", shape=(1, 1, 1), block_size=128, pattern="dense"),
        Case("ragged-200x130x33", shape=(200, 130, 33), block_size=128, pattern="dense"),
        Case("ragged-95x97x129", shape=(95, 97, 129)),
        Case("empty-block-row", pattern="gaps"),
        Case("nearly-empty-blocks", shape=(128, 128, 32), block_size=16, density=0.01),
        Case("long-sum", shape=(32, 8192, 32), block_size=128, pattern="dense", mean=0.5),
        Case("all-zero", density=0),
        Case("tiny-entries", size=1e-4),
        Case("nan-entry", pattern="dense", nan=True),
        *LAYOUTS,
        Case(
            "2048x2048x256",
            shape=(2048, 2048, 256),
            block_size=128,
            pattern="local",
            tier="full",
            timed=True,
        ),
    ],
    flops=product_flops,
    further_cases=[
        *layouts_and_state(shape=(64, 96, 64)),
        guarded("empty-block-row", shape=(67, 69, 17), pattern="gaps"),
    ],
)
SCREENED_SPMM = Op(
    sparse.screened_spmm,
    screened_inputs,
    [
        Case("128-threshold-0", n=128, columns=64, threshold=0.0),
        Case("128-threshold-0.5", n=128, columns=64, timed=True),
        Case("1x1", n=1, columns=1, size=16),
        Case("129x33", n=129, columns=33, threshold=9.0),
        Case("threshold-1e-18", threshold=1e-18),
        Case("signed-and-zero-diag", signed=True),
        Case("zero-diag-threshold-0", signed=True, threshold=0.0),
        Case("all-screened", size=1 / 16),
        Case("long-sum", n=1031, columns=32, size=4, mean=0.5),
        *LAYOUTS,
        Case("2048x256", n=2048, columns=256, tier="full", timed=True),
    ],
    flops=product_flops,
    further_cases=[*layouts_and_state(n=24, columns=64), guarded("67x17", n=67, columns=17)],
    never_expanded=[1],  # one value in diag could screen out everything
)
ATTENTION_CASES = [
    Case("dense-256-head32", length=256, block_size=128, mask="dense"),
    Case("local-512-head32", length=512, block_size=128, mask="local", timed=True),
    Case("dilated-512-head32", length=512, block_size=128, mask="dilated"),
    Case("local-384-head256", length=384, head=256, block_size=128, mask="local", timed=True),
    Case("dilated-256-head256", length=256, head=256, block_size=128, mask="dilated"),
    Case("causal-blocks-head48", head=48, mask="causal"),
    Case("empty-block-row", mask="gaps"),
    Case("scale-0.1", scale=0.1),
    Case("scale-0.1-block128", length=128, block_size=128, mask="dense", scale=0.1),
    Case("high-logits", logits="high"),
    Case("low-logits", logits="low"),
    Case("rising-logits", logits="rising", mask="dense"),
    Case("ragged-200", length=200, block_size=128, mask="dense"),
    Case("ragged-100", length=100, block_size=128, mask="dense"),
    Case("ragged-97", length=97, mask="local"),
    Case("ragged-95", length=95),
    Case("ragged-1", length=1, mask="dense"),
    *LAYOUTS,
    Case("local-2048-head64", length=2048, head=64, block_size=128, mask="local", tier="full"),
]
FURTHER_ATTENTION_CASES = [
    *layouts_and_state(length=64, mask="causal"),
    guarded("empty-block-row", mask="gaps"),
    guarded("ragged-35-head40", length=35, head=40, mask="dense"),
]
# Only the first block of queries has a long sum, since a dense mask would take too long.
_LONG_ROWS: dict[str, Any] = {"mask": "top-and-left", "logits": "flat", "top_only": True}
BLOCK_SPARSE_ATTENTION = Op(
    sparse.block_sparse_attention,
    attention_inputs,
    [*ATTENTION_CASES, Case("long-sum", length=2048, **_LONG_ROWS)],
    flops=attention_flops,
    further_cases=FURTHER_ATTENTION_CASES,
    never_expanded=[2],  # with equal values, the weights would make no difference
    keyless=Keyless(keyless_rows, ["output"]),
)
BLOCK_SPARSE_ATTENTION_BACKWARD = Op(
    sparse.block_sparse_attention_backward,
    backward_inputs,
    [
        *ATTENTION_CASES,
        Case("long-sum-of-keys", length=3072, tied=True, **_LONG_ROWS),
        Case("long-sum-of-queries", length=2048, mask="left-column", logits="flat", mean=1),
    ],
    outputs={"dq": (), "dk": (), "dv": ()},
    flops=lambda call: 2.5 * attention_flops(call),  # five products, against two
    further_cases=FURTHER_ATTENTION_CASES,
    never_expanded=[0, 1, 2],  # with equal rows in q, k or v, dq or dk is mostly rounding
    keyless=Keyless(keyless_rows, ["dq"], upstream=4),
)

test_spmm = conformance(SPMM)
test_bsr_spmm = conformance(BSR_SPMM)
test_screened_spmm = conformance(SCREENED_SPMM)
test_block_sparse_attention = conformance(BLOCK_SPARSE_ATTENTION)
test_block_sparse_attention_backward = conformance(BLOCK_SPARSE_ATTENTION_BACKWARD)
