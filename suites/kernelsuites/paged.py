"""The `paged` suite: the write to a paged KV cache, and decode attention over it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from kernelrefs import paged, quant
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import LAYOUTS, Case, Draw, Keyless, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.quant import CONVENTIONS, FP8, in_each
from kernelsuites.scores import attention_tensors

_V_SIZE = 3  # of v beside k in an fp8 cache, so that neither's scale would do for the other
_AXES = ("block", "place", "head", "column")


def _shuffled(draw: Draw, count: int) -> Tensor:
    return draw.uniform(count).argsort(stable=True)


def _scale_for(x: Tensor, codes: torch.dtype, headroom: float = 1.1) -> Tensor:
    return (headroom * x.float().abs().max() / quant.limits(codes)[1]).reshape(1)


def write_inputs(
    draw: Draw,
    tokens: int = 9,
    blocks: int = 4,
    block_size: int = 16,
    heads: int = 2,
    head: int = 64,
    order: str = "scattered",  # or "consecutive", as in a prefill
    skipped: Sequence[int] = (),
    codes: torch.dtype | None = None,
    headroom: float = 1.1,  # the range of the codes, over that of k and v
) -> Call:
    k, v = draw.rounded(*(size * draw.normal(tokens, heads, head) for size in (1, _V_SIZE)))
    last = blocks * block_size - 1
    if order == "consecutive":
        slots = torch.arange(last + 1 - tokens, last + 1)
    else:
        slots = 1 + _shuffled(draw, last - 1)[:tokens]
        if not skipped:  # both ends, unless they are to show where a skipped token went
            slots[0], slots[-1] = last, 0
    slots[list(skipped)] = -1 - torch.arange(len(skipped))
    k_cache, v_cache = draw.normal(2, blocks, block_size, heads, head).to(codes or draw.dtype)
    k_scale, v_scale = (_scale_for(x, codes, headroom) if codes else None for x in (k, v))
    return Call(k, v, slots, k_cache=k_cache, v_cache=v_cache, k_scale=k_scale, v_scale=v_scale)


def attention_inputs(
    draw: Draw,
    lengths: Sequence[int] = (21, 40, 7),
    block_size: int = 16,
    heads: tuple[int, int] = (4, 2),
    head: int = 64,
    scale: float | None = None,
    logits: str = "normal",
    shared_blocks: int = 0,  # at the start of each sequence, as with a cached prefix
    codes: torch.dtype | None = None,
) -> Call:
    scale = scale or head**-0.5
    q_shape, k_shape = (len(lengths), heads[0], head), (sum(lengths), heads[1], head)
    q, k, v = attention_tensors(draw, q_shape, k_shape, scale, logits)
    k_scale = v_scale = None
    if codes:
        k_scale, v_scale = _scale_for(k, codes), _scale_for(v, codes, _V_SIZE)
        k = quant.quantize_static(k, k_scale, dtype=codes)
        v = quant.quantize_static(v, v_scale, dtype=codes)
    table = _block_table(draw, lengths, block_size)
    caches = [_cache(x, table, lengths, block_size) for x in (k, v)]
    table[:, :shared_blocks] = table[0, :shared_blocks].clone()
    counts = torch.tensor(lengths, dtype=torch.int32)
    return Call(q, *caches, table, counts, scale=scale, k_scale=k_scale, v_scale=v_scale)


def _block_table(draw: Draw, lengths: Sequence[int], block_size: int) -> Tensor:
    """Deal out shuffled blocks. Each row has spare entries, which name the unused block 0."""
    needs = [math.ceil(length / block_size) for length in lengths]
    rows = (1 + _shuffled(draw, sum(needs))).split(needs)
    return torch.stack([pad(row, (0, max(needs) + 1 - len(row))) for row in rows]).int()


def _cache(tokens: Tensor, table: Tensor, lengths: Sequence[int], block_size: int) -> Tensor:
    """Put packed tokens into their blocks. Every other slot holds NaN."""
    shape = (int(table.max()) + 1, block_size, *tokens.shape[1:])
    cache = torch.full(shape, torch.nan, dtype=tokens.dtype)
    for blocks, sequence in zip(table, tokens.split(list(lengths)), strict=True):
        places = torch.arange(len(sequence))
        cache[blocks[places // block_size], places % block_size] = sequence
    return cache


WRITE_KV_CACHE = Op(
    paged.write_kv_cache,
    write_inputs,
    [
        Case("scattered"),
        Case("consecutive", order="consecutive", tokens=21, heads=1),
        Case("one-token", tokens=1, head=128),
        Case("negative-slots", skipped=[0, 3, 8]),
        Case("all-skipped", tokens=2, skipped=[0, 1]),
        Case("block-1", blocks=20, block_size=1),
        Case("block-24-d80", block_size=24, heads=3, head=80),
        *LAYOUTS,
        *in_each(FP8, [Case("scattered", skipped=[4]), Case("saturating", headroom=0.1)]),
        Case("2048-tokens", tokens=2048, blocks=256, heads=8, head=128, tier="full"),
    ],
    {"k_cache": _AXES, "v_cache": _AXES},
    further_cases=[
        *layouts_and_state(tokens=4),
        guarded("both-ends", tokens=5, heads=3),
        guarded("negative-slots", tokens=5, skipped=[1, 4]),
    ],
    never_expanded=["k_cache", "v_cache"],  # a write to one block would change them all
    conventions=CONVENTIONS,
    updates=True,
)

PAGED_ATTENTION = Op(
    paged.paged_attention,
    attention_inputs,
    [
        Case("block-edges", lengths=[15, 16, 17, 1, 64]),
        Case("one-token", lengths=[1]),
        Case("ungrouped", heads=(3, 3)),
        Case("6over2", heads=(6, 2)),
        Case("d128-32over1", head=128, heads=(32, 1)),
        Case("d80", head=80),
        Case("block-1", block_size=1, lengths=[9, 5]),
        Case("block-24", block_size=24),
        Case("block-128", block_size=128, lengths=[129, 5]),
        Case("shared-prefix", lengths=[40, 33, 32], shared_blocks=2),
        Case("keyless", lengths=[20, 0, 5, 0]),
        Case("scale-0.07", scale=0.07),
        Case("high-logits", logits="high"),
        Case("low-logits", logits="low"),
        # These two are long enough for a kernel to split the keys, and merge the parts.
        Case("rising-logits", lengths=[1100], block_size=128, heads=(8, 1), logits="rising"),
        Case("long-sum", lengths=[4099, 30], block_size=128, heads=(4, 1), logits="flat"),
        *LAYOUTS,
        *in_each(FP8, [Case("grouped"), Case("ungrouped", heads=(3, 3))]),
        *(
            Case(name, lengths=lengths, heads=(32, 8), head=128, tier="full", timed=True)
            for name, lengths in (("16x1024", [1024] * 16), ("16385+3", [16385, 3]))
        ),
    ],
    {"output": ("sequence", "head", "column")},
    further_cases=[
        *layouts_and_state(lengths=[9, 20, 3, 17]),
        guarded("6over2-d80", heads=(6, 2), head=80),
        guarded("ungrouped", heads=(3, 3)),
    ],
    never_expanded=[1, 2],  # the first block holds only NaN
    keyless=Keyless(lambda call: call.args[4] == 0, ["output"]),
    conventions=CONVENTIONS,
)

test_write_kv_cache = conformance(WRITE_KV_CACHE)
test_paged_attention = conformance(PAGED_ATTENTION)
