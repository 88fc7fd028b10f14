"""fla's token shift: the token before, less this one."""

from __future__ import annotations

from typing import Any

import torch
from benchmarks.real_bugs.ops import ROWS, WIDTH, batch_or_boundaries, sequences
from fla.modules.token_shift import token_shift
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(cu_seqlens: Tensor | None, **arguments: Any) -> Any:
    # fla remembers the lengths for each tensor of boundaries, so one must not be filled anew.
    return token_shift(cu_seqlens=None if cu_seqlens is None else cu_seqlens.clone(), **arguments)


def reference(
    x: Tensor, cu_seqlens: Tensor | None, cache: Tensor | None, output_cache: bool
) -> Any:
    rows = [row[tokens] for row in x for tokens in sequences(cu_seqlens)]
    before = x.new_zeros(len(rows), x.shape[-1]) if cache is None else cache
    shifted = [torch.cat([first[None], row[:-1]]) for first, row in zip(before, rows, strict=True)]
    y = torch.cat(shifted).view(x.shape) - x
    return (y, torch.stack([row[-1] for row in rows])) if output_cache else y


def inputs(draw: Draw) -> dict[str, Any]:
    tokens, width = draw.size("tokens", max=ROWS), draw.size("width", max=WIDTH)
    batch, cu_seqlens = batch_or_boundaries(draw, tokens)
    # With a cache, the fixed release too mistakes some packed batches for a step of decoding.
    is_cached = cu_seqlens is None and draw.choice("cached", [False, True])
    return {
        "x": draw.tensor(batch, tokens, width),
        "cu_seqlens": cu_seqlens,
        "cache": draw.tensor(batch, width) if is_cached else None,
        # With no cache, the fixed release too leaves that of a single token unwritten.
        "output_cache": is_cached and draw.choice("output_cache", [False, True]),
    }


test_token_shift = kernel_test(kernel, reference, inputs, grad=["x", "cache"])
