"""One op, on one case, in one dtype: its inputs, and every check on what a kernel makes of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kernelrefs.budget import Budget
from kernelsuites.engine.cases import Call, Case, Draw, Layout, Op, dtype_name
from kernelsuites.engine.compare import as_tuple, budgets_for, judge, pool, well_formed

# An output with fewer elements or rows than this says too little about its own noise.
_ENOUGH_ELEMENTS = 256
_ENOUGH_ROWS = 8
_MOST_DRAWS = 16
_LARGE_INPUT = 1 << 16  # elements; from here on, one draw is taken to be enough
_REPEATS = 3


@dataclass(frozen=True)
class Kernel:
    """A backend's function for an op, with what the backend says of it."""

    function: Callable[..., Any]
    device: str = "cpu"
    precision: float = 0
    is_repeatable: bool = False
    synchronize: Callable[[], object] = lambda: None

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """Call the kernel on inputs that may come from another kernel, on another device."""
        return Call(*args, **kwargs).map(lambda x: x.to(self.device)).to(self.function)


class Trial:
    """The inputs of one case of an op, and the checks on what a kernel makes of them."""

    def __init__(self, op: Op, case: Case, dtype: torch.dtype, seed: int = 0) -> None:
        self.op = op
        self.case = case
        self.dtype = dtype
        self._seed = seed
        self._budgets: dict[float, list[Budget]] = {}

    def __repr__(self) -> str:
        return f"{self.op.name}[{self.case.name}-{dtype_name(self.dtype)}]"

    @functools.cached_property
    def calls(self) -> list[Call]:
        """The calls to make: one, or several to pool where the outputs are tiny."""
        draw = Draw(f"{self.op.name} {self.case.name}", self.dtype, self._seed)
        calls = [self.op.inputs(draw, **self.case.options)]
        if sum(x.numel() for x in calls[0].tensors) < _LARGE_INPUT:
            output = as_tuple(calls[0].to(self.op.reference))[0]
            rows = math.prod(output.shape[:-1])
            wanted = max(_ENOUGH_ELEMENTS / max(1, output.numel()), _ENOUGH_ROWS / max(1, rows))
            draws = min(_MOST_DRAWS, math.ceil(wanted))
            calls += [self.op.inputs(draw, **self.case.options) for _ in range(draws - 1)]
        return calls

    def check(self, kernel: Kernel) -> float:
        """Raise AssertionError unless the kernel is right. Returns the share of the budget used."""
        __tracebackhide__ = True
        # The kernel goes first, or memory that it leaves unwritten could hold the baseline.
        results = [self._call(kernel, call) for call in self.calls]
        budgets = self._budgets_at(kernel.precision)
        names = list(self.op.outputs)
        forms = [(self._shape_of_one_draw(budget), budget.dtype) for budget in budgets]
        draws = [well_formed(result, names, forms) for result in results]
        used = judge(pool(draws), budgets, self._axis_names())
        if kernel.is_repeatable:
            for _ in range(_REPEATS):
                again = well_formed(self._call(kernel, self.calls[0]), names, forms)
                _assert_repeated(names, draws[0], again)
        return used

    def placed(self, call: Call, device: str) -> Call:
        """Copy a call's tensors to `device`, in the case's layout."""
        return call.map(lambda x: _lay_out(x, self.case.layout, device))

    @property
    def _is_pooled(self) -> bool:
        return len(self.calls) > 1

    def _budgets_at(self, precision: float) -> list[Budget]:
        if precision not in self._budgets:
            self._budgets[precision] = budgets_for(self.op.reference, self.calls, precision)
        return self._budgets[precision]

    def _shape_of_one_draw(self, budget: Budget) -> torch.Size:
        shape = budget.reference.shape
        return shape[1:] if self._is_pooled else shape

    def _axis_names(self) -> dict[str, tuple[str, ...]]:
        """Name the axes of each output, once its draws are pooled."""
        first = ("draw",) if self._is_pooled else ()
        return {
            name: first + tuple(axes or ("row", "column")) for name, axes in self.op.outputs.items()
        }

    def _call(self, kernel: Kernel, call: Call) -> Any:
        """Call the kernel, check that it left its inputs alone, and return its outputs."""
        __tracebackhide__ = True
        placed = self.placed(call, kernel.device)
        result = placed.to(kernel.function)
        for number, (given, now) in enumerate(zip(call.tensors, placed.tensors, strict=True), 1):
            if not _same_bits(given, now.detach().cpu()):
                raise AssertionError(f"the kernel modified its input tensor number {number}")
        home = placed.tensors[0].device
        outputs = as_tuple(result)
        for name, output in zip(self.op.outputs, outputs, strict=False):
            if isinstance(output, Tensor) and output.device != home:
                raise AssertionError(f"{name} is on {output.device}, but the inputs are on {home}")
        # Copied at once, since a kernel may hand out the same buffer again.
        return [x.detach().to("cpu", copy=True) if isinstance(x, Tensor) else x for x in outputs]


def _assert_repeated(names: list[str], first: list[Tensor], later: list[Tensor]) -> None:
    __tracebackhide__ = True
    for name, one, other in zip(names, first, later, strict=True):
        if not _same_bits(one, other):
            raise AssertionError(f"{name} differs between two calls with the same inputs")


def _lay_out(x: Tensor, layout: Layout, device: str) -> Tensor:
    """Copy `x` to `device`. Its layout is made there, since moving it would undo that."""
    if layout == "transposed":
        return x.transpose(0, -1).contiguous().to(device, copy=True).transpose(0, -1)
    if layout == "contiguous" or not x.is_floating_point():
        return x.to(device, copy=True, memory_format=torch.contiguous_format)
    # Every second element of longer rows, with NaN in between.
    spread = x.new_full((*x.shape[:-1], 2 * x.shape[-1] + 8), torch.nan)
    spread[..., 8::2] = x
    return spread.to(device)[..., 8::2]


def _same_bits(a: Tensor, b: Tensor) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[a.element_size()]
    return torch.equal(a.view(bits), b.view(bits))
