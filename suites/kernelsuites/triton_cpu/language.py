"""Points `triton.language` at the interpreter once, where Triton does so at every call.

That is much faster, and it lets a library keep an alias such as `exp = tl.exp`.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle, interpreter_builder, interpreter_semantic


class StaticAssertionError(AssertionError):
    """A compiler would have refused the kernel with these constants."""


class _Scope:
    """Lets Triton's own patching go through ours, so that it can be undone."""

    def __init__(self, patch: pytest.MonkeyPatch) -> None:
        self.set_attr = functools.partial(patch.setattr, raising=False)


def install(patch: pytest.MonkeyPatch) -> None:
    for owner in (tl, tl.core, tl.math, tl.tensor, tl.core.tensor_descriptor_base):
        interpret_builtins(patch, owner)
    interpreter._patch_lang_tensor(tl.tensor, _Scope(patch))
    for module in (tl, tl.core):
        interpreter._patch_lang_core(module, _Scope(patch))
        patch.setattr(module, "range", loop)
        patch.setattr(module, "static_assert", _static_assert)
    patch.setattr(tl.core, "builtin", _interpreted)  # for those that a library defines
    patch.setattr(tl.tensor, "__index__", lambda x: int(x.handle.data.item()))
    patch.setattr(tl.dtype, "to_ir", lambda dtype, builder: dtype)
    options = dataclasses.replace(
        interpreter_builder.options,
        debug=triton.knobs.runtime.debug,
        sanitize_overflow=triton.knobs.runtime.debug,  # slow, and asserted only then
        allowed_dot_input_precisions=("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"),
    )
    patch.setattr(interpreter_builder, "options", options)


def interpret_builtins(patch: pytest.MonkeyPatch, owner: ModuleType | type) -> None:
    for name, member in list(vars(owner).items()):
        if tl.core.is_builtin(member):
            patch.setattr(owner, name, _interpreted(member))


def _interpreted(builtin: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(builtin, updated=())
    def call(*args: Any, _semantic: object = None, **kwargs: Any) -> Any:
        return builtin(*args, **kwargs, _semantic=interpreter_semantic)

    return call


def scalar(value: float, dtype: tl.dtype) -> tl.tensor:
    data = np.array([value], interpreter._get_np_dtype(dtype))
    return tl.tensor(TensorHandle(data, dtype), dtype)


def loop(arg1: Any, arg2: Any = None, step: Any = None, **_hints: object) -> Iterator[tl.tensor]:
    """`range` as compiled: its variable is a scalar of its bounds' dtype, not Python's int."""
    given = (0, arg1) if arg2 is None else (arg1, arg2)
    bounds = [interpreter_semantic.to_tensor(x) for x in (*given, 1 if step is None else step)]
    if not all(x.dtype.is_int() for x in bounds):
        raise TypeError(f"a loop's bounds must be integers, not {[x.dtype for x in bounds]}")
    dtype = functools.reduce(interpreter_semantic.integer_promote_impl, (x.dtype for x in bounds))
    return (scalar(value, dtype) for value in range(*bounds))


def _static_assert(cond: object, msg: str = "") -> None:
    __tracebackhide__ = True
    if not cond:
        raise StaticAssertionError(msg)
