"""fla's cumulative sums over tokens, within chunks or over whole sequences."""

from __future__ import annotations

from typing import Any

import torch
from benchmarks.real_bugs.ops import HEAD_SIZE, HEADS, TOKENS, batch_or_boundaries, sequences
from fla.ops.utils.cumsum import chunk_global_cumsum, chunk_local_cumsum
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(x: Tensor, chunk_size: int | None, **options: Any) -> Any:
    if chunk_size:
        return chunk_local_cumsum(x, chunk_size, **options)
    return chunk_global_cumsum(x, **options)


def reference(
    x: Tensor,
    chunk_size: int | None,
    reverse: bool,
    scale: float | None,
    cu_seqlens: Tensor | None,
) -> Tensor:
    chunks = [
        chunk.float()
        for tokens in sequences(cu_seqlens)
        for chunk in x[:, tokens].split(chunk_size or x.shape[1], 1)
    ]
    sums = torch.cat([c.flip(1).cumsum(1).flip(1) if reverse else c.cumsum(1) for c in chunks], 1)
    return sums * (scale or 1)


def inputs(draw: Draw) -> dict[str, Any]:
    tokens, heads = draw.size("tokens", max=TOKENS), draw.size("heads", max=HEADS)
    batch, cu_seqlens = batch_or_boundaries(draw, tokens)
    shape = [batch, tokens, heads]
    if draw.choice("vectors", [False, True]):
        shape.append(draw.size("head_size", max=HEAD_SIZE))
    return {
        "x": draw.tensor(*shape),
        "chunk_size": draw.choice("chunk_size", [64, 16, None]),
        "reverse": draw.choice("reverse", [False, True]),
        "scale": draw.choice("scale", [None, 0.5]),
        "cu_seqlens": cu_seqlens,
    }


test_cumsum = kernel_test(kernel, reference, inputs)
