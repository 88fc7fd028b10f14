"""Reads and checks what a backend declares of its kernels."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence, Set
from types import ModuleType

import torch

from kernelsuites.engine.calls import Kernel, wait_for
from kernelsuites.engine.cases import DTYPES, dtype_name
from kernelsuites.engine.layouts import CONTIGUOUS, LAYOUTS, checked_layouts
from kernelsuites.triton_cpu import real_device

_COARSEST_PRECISION = 2.0**-8  # bfloat16's
_LARGEST_FACTOR = 32  # about twice what Winograd's F(4x4, 3x3) needs


def kernel_of(
    backend: ModuleType, op: str, dtype: torch.dtype, overwritable: Collection[int] = ()
) -> Kernel:
    """Return the backend's function for `op`, with all that is declared of it in `dtype`."""
    device = real_device(str(getattr(backend, "DEVICE", "cpu")))
    repeatable = getattr(backend, "REPEATABLE", False)
    return Kernel(
        getattr(backend, op),
        device,
        _precision(backend, op, dtype),
        repeatable if isinstance(repeatable, bool) else op in repeatable,
        getattr(backend, "synchronize", None) or functools.partial(wait_for, device),
        inplace=overwritable if _holds_for(backend, "INPLACE", op) else (),
        layouts=_layouts_of(backend, op),
        reuses_output=_holds_for(backend, "REUSES_OUTPUT", op),
        copies_inputs=hasattr(backend, "RUNS_ON"),
        budget_factor=_budget_factor(backend, op, dtype),
        keyless_undefined=_holds_for(backend, "KEYLESS_ROWS_UNDEFINED", op),
    )


def _precision(backend: ModuleType, op: str, dtype: torch.dtype) -> float:
    precision: float = getattr(backend, "PRECISION", {}).get((op, dtype_name(dtype)), 0)
    if not 0 <= precision <= _COARSEST_PRECISION:
        raise ValueError(f"PRECISION for {op} is {precision}; it must be at most 2**-8")
    return precision


def _budget_factor(backend: ModuleType, op: str, dtype: torch.dtype) -> float:
    declared = getattr(backend, "BUDGET_FACTOR", {})
    where = f"{backend.__name__}.BUDGET_FACTOR"
    if not isinstance(declared, Mapping) or not all(map(_is_op_and_dtype, declared)):
        wanted = "a dict by op and dtype, such as {('conv2d_k3', 'float16'): 12}"
        raise ValueError(f"{where} is {declared!r}. Give {wanted}.")
    _check_ops(where, [name for name, _ in declared], backend)
    factor = declared.get((op, dtype_name(dtype)), 1)
    if not isinstance(factor, int | float) or not 1 <= factor <= _LARGEST_FACTOR:
        raise ValueError(f"{where} for {op} is {factor!r}; it must be from 1 to {_LARGEST_FACTOR}")
    return factor


def _is_op_and_dtype(key: object) -> bool:
    return isinstance(key, tuple) and len(key) == 2 and key[1] in map(dtype_name, DTYPES)


def _holds_for(backend: ModuleType, name: str, op: str) -> bool:
    """Read a declaration that is True for all ops, or names some."""
    declared = getattr(backend, name, False)
    if isinstance(declared, bool):
        return declared
    where = f"{backend.__name__}.{name}"
    ops = _names(where, declared, "True, or names of ops in a list")
    _check_ops(where, ops, backend)
    return op in ops


def _layouts_of(backend: ModuleType, op: str) -> tuple[str, ...]:
    """Return the layouts that `op` takes. Every kernel must take contiguous tensors."""
    declared = getattr(backend, "LAYOUTS", {})
    where = f"{backend.__name__}.LAYOUTS"
    if not isinstance(declared, Mapping):
        return _layouts(where, declared)
    _check_ops(where, declared, backend)
    by_op = {name: _layouts(f"{where}[{name!r}]", names) for name, names in declared.items()}
    return by_op.get(op, tuple(LAYOUTS))


def _layouts(where: str, declared: object) -> tuple[str, ...]:
    names = _names(where, declared, "names of layouts, such as ['contiguous', 'pitch']")
    try:
        checked_layouts(names)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
    return tuple(name for name in LAYOUTS if name in (CONTIGUOUS, *names))


def _names(where: str, declared: object, wanted: str) -> tuple[str, ...]:
    if isinstance(declared, str):
        return (declared,)
    if isinstance(declared, Sequence | Set) and all(isinstance(name, str) for name in declared):
        return tuple(declared)
    raise ValueError(f"{where} is {declared!r}. Give {wanted}.")


def _check_ops(where: str, ops: Collection[str], backend: ModuleType) -> None:
    for op in ops:
        if not callable(getattr(backend, str(op), None)):
            raise ValueError(f"{where} names {op!r}, but that module has no such function.")
