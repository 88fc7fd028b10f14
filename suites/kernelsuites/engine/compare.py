"""The one-line check, for a test that has already called its kernel."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from kernelgrid.model.facts import notebook
from kernelsuites.engine import trees
from kernelsuites.engine.calls import Call
from kernelsuites.engine.expectation import BadReference, Expectation, named_outputs, on_the_cpu
from kernelsuites.engine.precision import declared
from kernelsuites.engine.staging import share_memory


def assert_close(actual: Any, op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> float:
    """Fail unless `actual` is `op(*args, **kwargs)`, within the error budget.

    `op` is plain PyTorch: a function or a module. It runs on the CPU, in float64 and in the
    inputs' own dtype. Returns the share of the budget that was used.
    """
    __tracebackhide__ = True
    if not callable(op):
        raise TypeError(
            f"the second argument is a {type(op).__name__}. It must be the reference itself, "
            "followed by its arguments: assert_close(my_softmax(x), torch.softmax, x, -1)."
        )
    call, outputs = Call(*args, **kwargs), named_outputs(actual)
    with on_the_cpu():
        judgement = _expectation(op, call).judge(outputs)
    if declared.get():
        notebook().note(precision=f"{declared.get():.3g}")
    if name := _output_in_an_argument(outputs, call):
        advice = (
            f"{name} shares its memory with an argument. If the kernel works in place, the "
            "reference got its result: call the kernel on a copy."
        )
        if judgement.complaint:
            judgement.record()
            raise AssertionError(f"{judgement.complaint}\n{advice}")
        warnings.warn(advice, stacklevel=2)  # no failure, since a view of the input is fine
    return judgement.enforce()


def _expectation(op: Callable[..., Any], call: Call) -> Expectation:
    """Arrays reach the reference as tensors, unless it wants to convert them itself."""
    __tracebackhide__ = True
    if not any(map(trees.is_array, call.leaves.values())):
        return Expectation(op, call, declared.get())
    try:
        converted = call.map_leaves(lambda _, x: trees.from_array(x) if trees.is_array(x) else x)
        return Expectation(op, converted, declared.get())
    except TypeError as refusal:
        try:
            return Expectation(op, call, declared.get())
        except BadReference:
            raise refusal from refusal.__cause__


def _output_in_an_argument(outputs: dict[str, Any], call: Call) -> str:
    arguments = call.leaves.values()
    shared = (name for name, x in outputs.items() if any(_overlap(x, y) for y in arguments))
    return next(shared, "")


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.may_share_memory(a, b)
    return isinstance(a, Tensor) and isinstance(b, Tensor) and share_memory(a, b)
