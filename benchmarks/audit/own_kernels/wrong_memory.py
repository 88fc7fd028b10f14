"""Kernels whose arithmetic is right, but which read or write the wrong addresses."""

from __future__ import annotations

from typing import Any

import torch
from benchmarks.audit.own_kernels import formulas
from benchmarks.audit.own_kernels import references as ref
from benchmarks.audit.own_kernels.common import Inputs, OwnKernel, round_up
from benchmarks.audit.own_kernels.pointers import load, offsets, store, stored
from torch import Tensor
from torch.nn import functional as F

LANES = 8  # the elements in a vector, so an overrun is at most seven


def masks_by_multiplying(x: Tensor) -> Tensor:
    rows, width = x.shape
    columns = torch.arange(round_up(width, LANES))
    block = load(x.contiguous(), torch.arange(rows)[:, None] * width + columns)
    return stored((block * (columns < width)).sum(-1), x.dtype)


def expects_zeros_after_input(x: Tensor) -> Tensor:
    block = load(x.contiguous(), torch.arange(round_up(x.numel(), LANES)))
    return stored(block.abs().amax(), x.dtype)


def stores_whole_vectors(x: Tensor) -> Tensor:
    out = torch.empty(x.shape, dtype=x.dtype)
    values = F.pad(F.silu(load(x)).flatten(), (0, -x.numel() % LANES))
    store(out, values, torch.arange(len(values)))
    return out


def pads_input_in_place(x: Tensor) -> Tensor:
    x = x.contiguous()
    tail = torch.arange(x.numel(), round_up(x.numel(), LANES))
    store(x, torch.zeros(len(tail)), tail)
    return stored(F.silu(load(x)), x.dtype)


def skips_last_vector(x: Tensor) -> Tensor:
    out = torch.empty(x.shape, dtype=x.dtype)
    whole = x.numel() // LANES * LANES
    store(out, F.silu(load(x)).flatten()[:whole], torch.arange(whole))
    return out


def masked_silu(x: Tensor, keep: Tensor) -> Tensor:
    return torch.where(keep[:, None] > 0, F.silu(x), 0)


def masked_inputs(draw: Any) -> Inputs:
    rows = draw.size("rows")
    return {"x": draw.tensor(rows, draw.size("width")), "keep": draw.integers(rows, high=2)}


def skips_masked_rows(x: Tensor, keep: Tensor) -> Tensor:
    out = torch.empty(x.shape, dtype=x.dtype)
    store(out, F.silu(load(x))[keep > 0], offsets(out)[keep > 0])
    return out


def adds_into_empty(x: Tensor) -> Tensor:
    total = torch.empty(x.shape[1])
    for block in load(x).split(32):
        store(total, load(total) + block.sum(0))
    return total.to(x.dtype)


def uses_input_as_scratch(gate: Tensor, up: Tensor) -> Tensor:
    gate = gate.contiguous()
    activated = F.silu(load(gate))
    out = stored(activated * load(up), up.dtype)
    store(gate, activated)
    return out


def padded_rope(x: Tensor, cos: Tensor, sin: Tensor, start: Tensor) -> Tensor:
    """Rows at negative positions are left padding, and come out as zeros."""
    positions = start[:, None] + torch.arange(x.shape[1])
    rows = positions.clamp(min=0)
    return torch.where(positions[..., None] < 0, 0, ref.rope(x, cos[rows], sin[rows]))


def padded_rope_inputs(draw: Any) -> Inputs:
    batch, length = draw.size("batch", max=4), draw.size("length")
    angles = draw.tensor(length + 4, 8)
    return {
        "x": draw.tensor(batch, length, 16),
        "cos": angles.cos(),
        "sin": angles.sin(),
        "start": draw.integers(batch, low=-4, high=4),
    }


def skips_negative_positions(x: Tensor, cos: Tensor, sin: Tensor, start: Tensor) -> Tensor:
    out = torch.empty(x.shape, dtype=x.dtype)
    live = start[:, None] + torch.arange(x.shape[1]) >= 0
    store(out, padded_rope(load(x), load(cos), load(sin), start)[live], offsets(out)[live])
    return out


def ignores_storage_offset(x: Tensor) -> Tensor:
    return stored(F.silu(load(x, offsets(x) - int(x.storage_offset()))), x.dtype)


def copies_then_ignores_storage_offset(x: Tensor) -> Tensor:
    return ignores_storage_offset(x.contiguous())


def assumes_alignment(x: Tensor) -> Tensor:
    x = x.contiguous()
    lost = x.data_ptr() % 16 // x.element_size()  # a vector load drops the address's low bits
    return stored(F.silu(load(x, offsets(x) - lost)), x.dtype)


def load_as_dense(x: Tensor) -> Tensor:
    """Stops one vector past the last element, where going further could crash the audit."""
    limit = int(offsets(x).max()) + LANES - 1
    return load(x, torch.arange(x.numel()).view(x.shape).clamp(max=limit))


def assumes_dense_rows(x: Tensor) -> Tensor:
    if x.stride(-1) != 1:
        x = x.contiguous()
    return stored(F.silu(load_as_dense(x)), x.dtype)


def takes_stride_zero_for_dense(x: Tensor) -> Tensor:
    dense_strides = (x.shape[1], 1)
    if any(got not in (0, dense) for got, dense in zip(x.stride(), dense_strides, strict=True)):
        x = x.contiguous()
    return stored(F.silu(load_as_dense(x)), x.dtype)


def wraps_offsets_in_int32(x: Tensor, weight: Tensor) -> Tensor:
    return stored(formulas.causal_conv(load(x, offsets(x).int().long()), load(weight)), x.dtype)


KERNELS = [
    OwnKernel(
        "reads past an input, and multiplies that by zero",
        masks_by_multiplying,
        ref.row_sum,
        ref.MATRIX,
        caught_by="memory",
    ),
    OwnKernel(
        "reads past an input, which is harmless with zeros there",
        expects_zeros_after_input,
        lambda x: x.abs().amax(),
        ref.MATRIX,
        caught_by="memory",
    ),
    OwnKernel(
        "writes past its output", stores_whole_vectors, ref.silu, ref.MATRIX, caught_by="memory"
    ),
    OwnKernel(
        "writes past an input", pads_input_in_place, ref.silu, ref.MATRIX, caught_by="memory"
    ),
    OwnKernel(
        "leaves the output's tail unwritten",
        skips_last_vector,
        ref.silu,
        ref.MATRIX,
        caught_by="memory",
    ),
    OwnKernel(
        "leaves rows of zeros unwritten",
        skips_masked_rows,
        masked_silu,
        masked_inputs,
        caught_by="memory",
    ),
    OwnKernel(
        "adds into torch.empty", adds_into_empty, ref.column_sum, ref.MATRIX, caught_by="memory"
    ),
    OwnKernel(
        "overwrites an input", uses_input_as_scratch, ref.swiglu, ref.GATED, caught_by="memory"
    ),
    OwnKernel(
        "RoPE leaves negative positions unwritten",
        skips_negative_positions,
        padded_rope,
        padded_rope_inputs,
        caught_by="memory",
    ),
    OwnKernel(
        "ignores the storage offset",
        ignores_storage_offset,
        ref.silu,
        ref.MATRIX,
        caught_by="layouts",
    ),
    OwnKernel(
        "ignores the storage offset after contiguous()",
        copies_then_ignores_storage_offset,
        ref.silu,
        ref.MATRIX,
        caught_by="layouts",
    ),
    OwnKernel(
        "assumes 16-byte alignment", assumes_alignment, ref.silu, ref.MATRIX, caught_by="layouts"
    ),
    OwnKernel(
        "assumes dense rows if the last stride is 1",
        assumes_dense_rows,
        ref.silu,
        ref.MATRIX,
        caught_by="layouts",
    ),
    OwnKernel(
        "takes stride 0 for dense",
        takes_stride_zero_for_dense,
        ref.silu,
        ref.MATRIX,
        caught_by="layouts",
    ),
    OwnKernel(
        "conv1d's offsets wrap in int32",
        wraps_offsets_in_int32,
        ref.causal_conv,
        ref.conv_inputs,
        caught_by="layouts",
    ),
]
