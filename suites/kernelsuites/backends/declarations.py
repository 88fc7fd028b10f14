"""Reads and checks what a backend declares of its layouts and its output buffers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence, Set
from types import ModuleType

from kernelsuites.engine.layouts import CONTIGUOUS, LAYOUTS, checked_layouts


def reuses_output(backend: ModuleType, op: str) -> bool:
    """Tell whether the next call of `op` may overwrite what the last one returned."""
    declared = getattr(backend, "REUSES_OUTPUT", False)
    if isinstance(declared, bool):
        return declared
    where = f"{backend.__name__}.REUSES_OUTPUT"
    ops = _names(where, declared, "True, or names of ops such as ['swiglu']")
    _check_ops(where, ops, backend)
    return op in ops


def layouts(backend: ModuleType, op: str) -> tuple[str, ...]:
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
