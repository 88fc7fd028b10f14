"""Imports aiter's Triton kernels from a source tree that has not been built."""

from __future__ import annotations

import importlib
import os
import sys
import types
from pathlib import Path

from kernelsuites.backends.aiter_calls import triton_op

VARIABLE = "KERNELGRID_AITER_SOURCE"
_KERNELS = "aiter/ops/triton"
_REMEDY = "Set it to the top folder of a clone of ROCm/aiter. docs/backends.md names the commit."


def source_tree() -> Path:
    """Return the tree that the variable names. Raises LookupError, with the remedy."""
    if not (given := os.environ.get(VARIABLE)):
        raise LookupError(f"{VARIABLE} is not set. {_REMEDY}")
    tree = Path(given).expanduser().absolute()
    if not (tree / _KERNELS).is_dir():
        fault = f"has no {_KERNELS}" if tree.is_dir() else "is not a folder"
        raise LookupError(f"{VARIABLE} is {given!r}, but {tree} {fault}. {_REMEDY}")
    return tree


def import_aiter(tree: Path) -> None:
    """Import the package in `tree`, without its compiled parts. Triton must pose as an AMD chip."""
    importlib.import_module("torch._dynamo")  # aiter reads its settings, and does not import it
    sys.dont_write_bytecode = True  # the tree is the user's
    os.environ["AITER_TRITON_ONLY"] = "1"
    sys.path.insert(0, str(tree))
    try:
        aiter = importlib.import_module("aiter")
    finally:
        sys.path.remove(str(tree))
    if not Path(aiter.__file__ or "").is_relative_to(tree):
        raise LookupError(f"another aiter was imported first, from {aiter.__file__}")
    # aiter's own table of dtypes asks rocminfo for the chip. Its Triton side has the answer too.
    dtypes = types.ModuleType("aiter.utility.dtypes")
    vars(dtypes)["fp8"] = triton_op("utils.types.e4m3_dtype")
    vars(aiter)["dtypes"] = sys.modules[dtypes.__name__] = dtypes
