"""One module for each op, with the test that a user of that op would write.

All have the same bounds, so that none is chosen for a bug. An axis that usually gets a program for
each element is short, since the interpreter takes milliseconds for each.
"""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor

from kernelsuites import Draw

BATCH = 3
HEADS = 3
ROWS = 8
TOKENS = 140
HEAD_SIZE = 128
WIDTH = 5000
VOCABULARY = 50_000

IGNORED = -100


def labels(draw: Draw, rows: int, vocabulary: int) -> Tensor:
    """Draw a class for each row, and ignore about a quarter of them."""
    classes = draw.integers(rows, high=vocabulary)
    return classes.masked_fill(draw.integers(rows, high=4) == 0, IGNORED)


def boundaries(draw: Draw, tokens: int) -> Tensor:
    """Cut the tokens into sequences, and return where each starts and the last ends."""
    cuts = torch.randperm(tokens - 1)[: draw.size("sequences", max=min(BATCH, tokens)) - 1] + 1
    return torch.tensor([0, *sorted(cuts.tolist()), tokens])


def batch_or_boundaries(draw: Draw, tokens: int) -> tuple[int, Tensor | None]:
    """fla takes a batch of equal lengths, or one row of packed sequences."""
    if draw.choice("packed", [False, True]):
        return 1, boundaries(draw, tokens)
    return draw.size("batch", max=BATCH), None


def sequences(cu_seqlens: Tensor | None) -> list[slice]:
    """Return the tokens of each sequence in a row."""
    if cu_seqlens is None:
        return [slice(None)]
    return [slice(start, end) for start, end in pairwise(cu_seqlens.tolist())]
