"""Launches a kernel: converts its arguments as the compiler does, and runs each program."""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import triton.language as tl
from torch import Tensor
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpretedFunction, interpreter_builder
from triton.runtime.jit import KernelParam, mangle_type
from triton.tools.tensor_descriptor import TensorDescriptor

from kernelgrid.model.facts import Facts, notebook
from kernelgrid.model.words import Evidence
from kernelsuites.triton_cpu import bounds, settings
from kernelsuites.triton_cpu.formats import rounded
from kernelsuites.triton_cpu.language import scalar
from kernelsuites.triton_cpu.rewriting import rewritten
from kernelsuites.triton_cpu.watcher import Watcher

_SIMULATED = Facts(evidence=Evidence.SIMULATOR)


def install(patch: pytest.MonkeyPatch) -> None:
    patch.setattr(InterpretedFunction, "run", _launch)
    patch.setattr(InterpretedFunction, "__call__", _call_from_a_kernel)


def _call_from_a_kernel(function: InterpretedFunction, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    return rewritten(function.fn)(*args, **kwargs)


def _launch(
    kernel: InterpretedFunction, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any
) -> None:
    __tracebackhide__ = True
    if warmup:
        return
    for hook in kernel.pre_run_hooks:
        hook(*args, **kwargs)
    signature, parameters = _parameters_of(kernel.fn)
    options = {name: kwargs.pop(name) for name in kwargs.keys() - parameters.keys()}  # num_warps
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    given = bound.arguments
    for name, value in given.items():
        if isinstance(value, Tensor):
            settings.refuse_if_too_large(name, value.numel())
    Watcher.launches += 1
    notebook().facts |= _SIMULATED
    sizes = grid({**options, **given}) if callable(grid) else grid

    copier = interpreter.GridExecutor(kernel.fn, kernel.arg_names, grid)  # for a GPU's tensors
    _, on_host = copier._init_args_hst((), given)
    bound.arguments = OrderedDict((n, _converted(parameters[n], x)) for n, x in on_host.items())
    _run_programs(functools.partial(rewritten(kernel.fn), *bound.args, **bound.kwargs), sizes)
    copier._restore_args_dev((), (), given, on_host)


def _run_programs(program: Callable[[], object], grid: Any) -> None:
    __tracebackhide__ = True
    if not 1 <= len(grid) <= 3:
        raise ValueError(f"a grid has one to three sizes, and this is {grid}")
    sizes = [*map(operator.index, grid), 1, 1][:3]
    step = -1 if settings.order() == "reverse" else 1
    interpreter_builder.set_grid_dim(*sizes)
    with np.errstate(all="ignore"):  # NumPy warns of what a GPU does silently
        for place in itertools.product(*(range(size)[::step] for size in sizes)):
            interpreter_builder.set_grid_idx(*place)
            program()


@functools.cache
def _parameters_of(function: Any) -> tuple[inspect.Signature, dict[str, KernelParam]]:
    signature = inspect.signature(function)
    named = signature.parameters.items()
    return signature, {name: KernelParam(0, one, False, False) for name, one in named}


def _converted(parameter: KernelParam, value: Any) -> Any:
    if parameter.is_constexpr:
        return value
    if isinstance(value, int | float) and parameter.annotation_type:
        dtype = tl.str_to_ty(parameter.annotation_type, None)
        return tl.tensor(rounded(np.array([value]), dtype), dtype)
    return _as_in_a_kernel(parameter.name, value)


def _as_in_a_kernel(name: str, value: Any) -> Any:
    if isinstance(value, float):
        return scalar(value, tl.float32)
    if isinstance(value, int):
        return scalar(value, tl.str_to_ty(mangle_type(value), None))
    if isinstance(value, tuple):
        members = (_as_in_a_kernel(f"{name}[{n}]", member) for n, member in enumerate(value))
        return interpreter._tuple_create(value, members)
    converted = interpreter._implicit_cvt(value)
    if isinstance(value, TensorDescriptor):
        bounds.tie(converted.handle.base, name, value.base)
    elif hasattr(value, "data_ptr"):
        bounds.tie(converted.handle, name, value)
    return converted
