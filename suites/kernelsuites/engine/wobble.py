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
    It may also do as flash attention does, and not keep a softmax. Then it works it out again as
    exp(logit - lse), and takes the sum of each row from the rounded output.
    """

    def __init__(self, seed: int, gain: float, unit: float, declared: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._generator = torch.Generator().manual_seed(_FIRST_SEED + seed)
        self._gain = gain * ROUNDING_RMS * math.sqrt(3)  # the bound of a uniform error
        self._unit, self._declared = unit, declared
        self._longest_sum = 1.0  # in terms
        self._logit_error = 0.0
        self._product_sizes: dict[int, float] = {}  # in the backward pass, by their elements

    def input(self, x: Tensor) -> Tensor:
        wide = widened_copy(x)
        if not is_rounded(x.dtype) or x.layout != torch.strided:
            return wide
        unit = max(self._declared, min(self._unit, unit_roundoff(x.dtype)))
        return wide * self._errors(x).mul_(unit).add_(1)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__name__.partition(".")[0].rstrip("_")
        if name in _SOFTMAXES and args[0].numel():
            self._note_logits(args[0], args[1])
        if func in _decompositions():
            with self:
                result = _decompositions()[func](*args, **kwargs)
            if name == "_softmax_backward_data":
                result += self._error_of_row_sums(args[1], args[2])
            return result
        result = func(*args, **kwargs)
        if name in _ARITHMETIC and getattr(result, "dtype", None) == torch.float64:
            self._round(result, _terms(name, args, result))
        if name in ("mm", "bmm") and _is_backward() and result.numel():
            self._note_product(args[0], args[1], result.numel())
        return result

    def _round(self, x: Tensor, terms: float) -> None:
        if x.layout != torch.strided:
            return
        self._longest_sum = max(self._longest_sum, terms)
        unit = self._float32_error(terms)
        if _is_backward():
            unit = max(unit, self._backward_unit)
        step = x.abs().mul_(unit)
        if _is_backward() and self._unit == unit_roundoff(torch.float16):
            step = step.clamp(min=_FLOAT16_SUBNORMAL / 2)
        is_exact = x == (x.float() if self._unit >= FINEST_UNIT else x.round())  # such as a count
        x.add_(step.mul_(self._errors(x)).nan_to_num_(0, 0, 0).masked_fill_(is_exact, 0))

    @property
    def _backward_unit(self) -> float:
        return max(self._unit, self._declared, self._logit_error)

    def _float32_error(self, terms: float) -> float:
        """Added one by one, a sum's error grows with the square root of its terms."""
        step = _FLOAT32_STEP * min(1, self._unit / FINEST_UNIT)  # less in a float64 kernel
        return step * max(1, math.sqrt(terms) / 4)

    def _note_logits(self, logits: Tensor, axis: int) -> None:
        size = float(logits.amax(axis).abs().nan_to_num(0, 0).median())
        error = 2 * size * self._float32_error(self._longest_sum)  # that of each pass
        self._logit_error = max(self._logit_error, error)

    def _note_product(self, a: Tensor, b: Tensor, elements: int) -> None:
        """Note the size of a matrix product by its terms, since its own may be small by chance."""
        size = rms(a.to_dense()) * rms(b.to_dense()) * math.sqrt(a.shape[-1])
        self._product_sizes[elements] = max(size, self._product_sizes.get(elements, 0))

    def _error_of_row_sums(self, weights: Tensor, axis: int) -> Tensor:
        size = self._product_sizes.get(weights.numel(), 0)
        return weights * size * self._backward_unit * self._errors(weights.sum(axis, keepdim=True))

    def _errors(self, like: Tensor) -> Tensor:
        uniform = torch.rand(like.shape, generator=self._generator, dtype=torch.float64)
        return uniform.mul_(2).sub_(1).mul_(self._gain)


def rms(x: Tensor) -> float:
    """Return the RMS of the finite elements."""
    return float(x.abs().nan_to_num(0, 0).square().mean().sqrt()) if x.numel() else 0.0


def _is_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


def _terms(name: str, args: Any, result: Tensor) -> float:
    """Count the terms that an op adds up for each element of its result."""
    if name not in _SUMS:
        return 1
    if name in ("sum", "mean"):
        return float(args[0].numel() / max(1, result.numel()))
    operand = args[1] if name in ("addmm", "baddbmm") else args[0]
    return float(operand.shape[args[1] if name == "cumsum" else -1]) if operand.ndim else 1
