"""trnsparse on its PyTorch backend, through its public functions."""

from __future__ import annotations

from typing import cast

import torch
import trnsparse
from torch import Tensor

from kernelgrid import Unsupported
from kernelrefs.sparse import expand_mask
from kernelsuites.backends.autograd import backward_of

trnsparse.set_backend("pytorch")  # "auto" would pick NKI wherever that is installed


def spmm(a: Tensor, b: Tensor) -> Tensor:
    try:
        return cast(Tensor, trnsparse.spmm(trnsparse.from_dense(a), b))
    except NotImplementedError as error:
        if a.dtype == torch.float32:
            raise
        raise Unsupported(f"trnsparse has no CSR product in {a.dtype} on the CPU") from error


def bsr_spmm(a: Tensor, b: Tensor, *, block_size: int) -> Tensor:
    blocks = trnsparse.BSRMatrix.from_dense(a, block_size=block_size)
    return cast(Tensor, trnsparse.bsr_spmm(blocks, b))


def screened_spmm(a: Tensor, diag: Tensor, b: Tensor, *, threshold: float) -> Tensor:
    return cast(Tensor, trnsparse.screened_spmm(a, diag, b, threshold))


def block_sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, block_mask: Tensor, *, block_size: int, scale: float
) -> Tensor:
    if not hasattr(trnsparse, "block_sparse_attention_tiled"):
        raise Unsupported(f"trnsparse {trnsparse.__version__} has no tiled attention")
    mask = expand_mask(block_mask, block_size, len(q)).float()
    pattern = trnsparse.BSRMatrix.from_dense(mask, block_size=block_size)
    return cast(Tensor, trnsparse.block_sparse_attention_tiled(q, k, v, pattern, scale=scale))


block_sparse_attention_backward = backward_of(block_sparse_attention)
