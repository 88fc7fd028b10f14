"""trnsparse's NKI kernels: through torch-xla, or in NKI's simulator. Never its PyTorch fallback."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import torch

from kernelgrid import Unsupported

_IS_SIMULATED = os.environ.get("KERNELGRID_EVIDENCE") == "simulator"
_BLOCK = 128

# trnsparse reads both once, as it is imported. Without the first, it hides any kernel's error.
os.environ["TRNSPARSE_REQUIRE_NKI"] = "1"
os.environ["TRNSPARSE_USE_SIMULATOR"] = "1" if _IS_SIMULATED else "0"

import trnsparse  # noqa: E402
from trnsparse.nki import dispatch  # noqa: E402

from kernelsuites.backends import trnsparse as public  # noqa: E402

if not trnsparse.HAS_NKI:
    raise ImportError("trnsparse cannot import nki, and would compute with PyTorch instead")
if not dispatch._REQUIRE_NKI or dispatch._USE_SIMULATOR != _IS_SIMULATED:
    raise ImportError("trnsparse was imported before this backend, with its fallback on")
if not _IS_SIMULATED and os.environ.get("NKI_SIMULATOR", "0") != "0":
    raise ImportError("NKI_SIMULATOR is set, so no kernel would reach the device")

RUNS_ON = "cpu" if _IS_SIMULATED else "xla"


def _on_nki(op: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(op)
    def run(first: torch.Tensor, *args: Any, **options: Any) -> Any:
        if options.get("block_size", _BLOCK) != _BLOCK:
            raise Unsupported(f"trnsparse's NKI kernels take blocks of {_BLOCK} only")
        if _IS_SIMULATED and first.dtype == torch.bfloat16:
            raise Unsupported("trnsparse hands the simulator NumPy arrays, which have no bfloat16")
        trnsparse.set_backend("nki")
        try:
            return op(first, *args, **options)
        finally:
            trnsparse.set_backend("pytorch")

    return run


spmm = _on_nki(public.spmm)
bsr_spmm = _on_nki(public.bsr_spmm)
screened_spmm = _on_nki(public.screened_spmm)
block_sparse_attention = _on_nki(public.block_sparse_attention)
block_sparse_attention_backward = _on_nki(public.block_sparse_attention_backward)
