"""Runs a reference in float64 with random errors where a kernel would round.

How far the result then moves is an estimate of a correct kernel's error. Unlike the baseline's
error it is not one sample, which may be lucky, and it does not depend on PyTorch's own kernels.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

from kernelrefs.budget import FINEST_UNIT, is_rounded, unit_roundoff
from kernelrefs.discrete import Selection
from kernelsuites.engine.calls import Call
from kernelsuites.engine.widening import run_in_float64, widened_copy

ROUNDING_RMS = 0.43  # of the relative error of one rounding, in unit roundoffs
_FLOAT32_STEP = 2.0**-22  # a fast exp or tanh is a few roundings off
_FLOAT16_SUBNORMAL = 2.0**-24
_FIRST_SEED = 0x5EED_1E55  # not 0 or 42: with the inputs' own seed, the errors would follow them

_SUMS = {"sum", "mean", "cumsum", "mm", "bmm", "addmm", "baddbmm", "mv", "dot"}
_ARITHMETIC = _SUMS | {
    *("add", "sub", "rsub", "mul", "div", "reciprocal", "pow", "sqrt", "rsqrt"),
    *("exp", "log", "tanh", "erf", "sigmoid", "sin", "cos", "convolution"),
}
_SOFTMAXES = ("_softmax", "_safe_softmax", "_log_softmax")
# Terms cancel inside these, so they are taken apart.
_FUSED = (
    *_SOFTMAXES,
    *("logsumexp", "gelu", "native_layer_norm", "native_group_norm"),
    *("_softmax_backward_data", "_log_softmax_backward_data", "gelu_backward", "silu_backward"),
    *("sigmoid_backward", "tanh_backward", "native_layer_norm_backward"),
    *("native_group_norm_backward", "native_batch_norm_backward"),
)


def wobbled_results(
    function: Callable[..., Any],
    call: Call,
    unit: float,
    declared: float,
    *,
    pairs: int,
    gain: float,
) -> Iterator[tuple[Any, list[Selection]]]:
    """Yield results in pairs with opposite errors, so that each tie falls both ways.

    `gain` multiplies the errors. A run in which they make the function raise is left out.
    """
    for seed in range(pairs):
        for sign in (1, -1):
            wobble = _Wobble(seed, sign * gain, unit, declared)
            inputs = call.map(wobble.input)
            try:
                with sdpa_kernel(SDPBackend.MATH), wobble:
                    run = run_in_float64(function, inputs)
            except (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError):
                continue
            yield run


@functools.cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    from torch._decomp import get_decompositions

    ops = [getattr(torch.ops.aten, name) for name in _FUSED if hasattr(torch.ops.aten, name)]
    return dict(get_decompositions(ops))


class _Wobble(TorchDispatchMode):
    """A forward pass is taken to work in float32, from inputs that are one rounding off.

    A backward pass starts from saved, rounded results, so there each step is one rounding off.
    It may also work out a softmax again, as exp(logit - lse), whose error grows with the logits.
    """

    def __init__(self, seed: int, gain: float, unit: float, declared: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._generator = torch.Generator().manual_seed(_FIRST_SEED + seed)
        self._gain = gain * ROUNDING_RMS * math.sqrt(3)  # the bound of a uniform error
        self._unit, self._declared = unit, declared
        self._float32_step = _FLOAT32_STEP * min(1, unit / FINEST_UNIT)  # less in float64
        self._longest_sum = 1.0  # in terms
        self._logit_error = 0.0

    def input(self, x: Tensor) -> Tensor:
        wide = widened_copy(x)
        if not is_rounded(x.dtype) or x.layout != torch.strided:
            return wide
        unit = max(self._declared, min(self._unit, unit_roundoff(x.dtype)))
        return wide * (1 + unit * self._errors(x))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__name__.partition(".")[0].rstrip("_")
        if name in _SOFTMAXES and args[0].numel():
            tops = args[0].amax(args[1]).abs().nan_to_num(0, 0)
            error = float(tops.median()) * self._float32_error(self._longest_sum)
            self._logit_error = max(self._logit_error, error)
        if func in _decompositions():
            with self:
                return _decompositions()[func](*args, **kwargs)
        result = func(*args, **kwargs)
        if name in _ARITHMETIC and getattr(result, "dtype", None) == torch.float64:
            self._round(result, _terms(name, args, result))
        return result

    def _round(self, x: Tensor, terms: float) -> None:
        if x.layout != torch.strided:
            return
        unit = self._float32_error(terms)
        self._longest_sum = max(self._longest_sum, terms)
        is_backward = torch._C._current_graph_task_id() != -1
        if is_backward:
            unit = max(unit, self._unit, self._declared, self._logit_error)
        step = x.abs() * unit
        if is_backward and self._unit == unit_roundoff(torch.float16):
            step = step.clamp(min=_FLOAT16_SUBNORMAL / 2)
        is_exact = (x == x.float()) & (self._unit >= FINEST_UNIT)  # such as a count or a mask
        x.add_((step * self._errors(x)).masked_fill(is_exact | (x == x.round()) | x.isnan(), 0))

    def _float32_error(self, terms: float) -> float:
        """Added one by one, a sum's error grows with the square root of its terms."""
        return self._float32_step * max(1, math.sqrt(terms) / 4)

    def _errors(self, like: Tensor) -> Tensor:
        uniform = torch.rand(like.shape, generator=self._generator, dtype=torch.float64)
        return (2 * uniform - 1) * self._gain


def _terms(name: str, args: Any, result: Tensor) -> float:
    """Count the terms that an op adds up for each element of its result."""
    if name not in _SUMS:
        return 1
    if name in ("sum", "mean"):
        return float(args[0].numel() / max(1, result.numel()))
    operand = args[1] if name in ("addmm", "baddbmm") else args[0]
    return float(operand.shape[args[1] if name == "cumsum" else -1]) if operand.ndim else 1
