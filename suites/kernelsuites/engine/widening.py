"""Runs a reference in float64, whatever dtypes it asks for itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from kernelrefs.budget import is_rounded
from kernelrefs.discrete import Selection
from kernelsuites.engine import trees
from kernelsuites.engine.calls import Call

_CASTS = {"float": "double", "half": "double", "bfloat16": "double", "cfloat": "cdouble"}
# For each function that picks by score: the position of its `dim`, and the default.
_SELECTING = {
    **dict.fromkeys(("argmax", "argmin", "max", "min", "median"), (1, None)),
    **dict.fromkeys(("argsort", "sort"), (1, -1)),
    **dict.fromkeys(("topk", "kthvalue"), (2, -1)),
}


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    if not is_rounded(dtype):
        return dtype
    return torch.complex128 if dtype.is_complex else torch.float64


def widened_copy(x: Tensor) -> Tensor:
    return x.to(wide_dtype(x.dtype), copy=True)


def run_in_float64(function: Callable[..., Any], call: Call) -> tuple[Any, list[Selection]]:
    """Return the result, and each selection that was made on the way."""
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widening() as widening:
            return call.to(function), widening.selections
    finally:
        torch.set_default_dtype(default)


class _Widening(TorchFunctionMode):
    """Widens each cast, and each tensor that a function brings along, such as a module's weight."""

    def __init__(self) -> None:
        super().__init__()
        self.selections: list[Selection] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "view":  # its dtype is a reading of the bits, and no cast
            return func(*args, **kwargs)
        target = (0,) if _is_in_place(name) else None  # a write to a widened copy would be lost
        args = trees.mapped(args, lambda path, x: x if path == target else _widened(x))
        kwargs = trees.mapped(kwargs, lambda path, x: x if path[0] == "out" else _widened(x))
        result = (getattr(Tensor, _CASTS[name]) if name in _CASTS else func)(*args, **kwargs)
        if name in _SELECTING and args:
            self._note_selection(name, args, kwargs, result)
        return result

    def _note_selection(self, name: str, args: Any, kwargs: Any, result: Any) -> None:
        indices = result[1] if isinstance(result, tuple) else result
        if not (isinstance(result, tuple) or name.startswith("arg")) or not indices.numel():
            return
        position, default = _SELECTING[name]
        axis = args[position] if len(args) > position else kwargs.get("dim", default)
        axis = kwargs.get("axis", axis)
        scores = args[0].detach().clone()
        if axis is None or not scores.ndim:
            scores, axis = scores.flatten(), 0
        shape = list(scores.shape)
        shape[axis] = -1
        is_ordered = args[4] if len(args) > 4 else kwargs.get("sorted", True)
        self.selections.append(Selection(scores, axis, indices.reshape(shape), is_ordered))


def _is_in_place(name: str) -> bool:
    """Tell whether the function of that name, such as `add_`, writes to its first argument."""
    return name in ("__setitem__", "__set__") or (name.endswith("_") and not name.endswith("__"))


def _widened(leaf: Any) -> Any:
    if isinstance(leaf, torch.dtype):
        return wide_dtype(leaf)
    return leaf.to(wide_dtype(leaf.dtype)) if isinstance(leaf, Tensor) else leaf
