"""One op, on one case, in one dtype: its inputs, and the verdict on a kernel's outputs."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from kernelgrid import Unsupported
from kernelrefs.budget import Budget, Roundoff, TooLoose, coarsest_unit, is_rounded, scale_of
from kernelsuites.engine.calls import Call, Kernel
from kernelsuites.engine.cases import Case, Draw, Op, dtype_name
from kernelsuites.engine.exact import Exact
from kernelsuites.engine.judging import Finding, Judgement, Malformed, check_form, measured
from kernelsuites.engine.memory import Fill
from kernelsuites.engine.staging import Staging, same_bits
from kernelsuites.engine.trees import Path
from kernelsuites.engine.widening import widened_copy

# An output with fewer elements or rows than this says too little about its own noise.
_ENOUGH_ELEMENTS = 256
_ENOUGH_ROWS = 8
_MOST_DRAWS = 16
_LARGE_INPUT = 1 << 16  # elements; from here on, one draw is taken to be enough
_REPEATS = 3

Results = dict[str, tuple[Tensor, Tensor]]


class Trial:
    """The inputs of one case of an op, and the checks on what a kernel makes of them."""

    def __init__(self, op: Op, case: Case, dtype: torch.dtype, seed: int = 0) -> None:
        self.op = op
        self.case = case
        self.dtype = dtype
        self.seed = seed
        self._budgets: dict[tuple[float, float], dict[str, Budget]] = {}
        self._exact: dict[tuple[str, float], list[Exact]] = {}

    def __repr__(self) -> str:
        return f"{self.op.name}[{self.case.name}-{dtype_name(self.dtype)}]"

    @functools.cached_property
    def calls(self) -> list[Call]:
        """The calls to make: one, or several to pool where the outputs are tiny."""
        draw = Draw(f"{self.op.name} {self.case.name}", self.dtype, self.seed)
        calls = [self.op.inputs(draw, **self.case.options)]
        draws = self.case.draws or self._draws_needed(calls[0])
        return calls + [self.op.inputs(draw, **self.case.options) for _ in range(draws - 1)]

    def _draws_needed(self, call: Call) -> int:
        if sum(x.numel() for x in call.tensors) >= _LARGE_INPUT:
            return 1
        output = as_tuple(call.to(self.op.reference))[0]
        rows = math.prod(output.shape[:-1])
        wanted = max(_ENOUGH_ELEMENTS / max(1, output.numel()), _ENOUGH_ROWS / max(1, rows))
        return min(_MOST_DRAWS, math.ceil(wanted))

    def check(self, kernel: Kernel) -> float:
        """Raise AssertionError unless the kernel is right. Returns the share of the budget used."""
        __tracebackhide__ = True
        require_layout(kernel, self.case.layout)
        # The kernel goes first, or memory that it leaves unwritten could hold the baseline.
        draws = [self._call(kernel, call) for call in self.calls]
        used = self.judge(draws, kernel).enforce()
        if kernel.is_repeatable:
            for _ in range(_REPEATS):
                _assert_repeated(draws[0], self._call(kernel, self.calls[0]))
        return used

    def check_once(self, kernel: Kernel, laid_out: Mapping[Path, str], fill: Fill | None) -> None:
        """Raise AssertionError unless the kernel is right with these layouts and this fill."""
        __tracebackhide__ = True
        draws = []
        for call in self.calls:
            staging = Staging(self.op.observed(kernel), call.map(Tensor.contiguous), laid_out, fill)
            draws.append(staging.fetch(self.named(staging.run())))
        self.judge(draws, kernel).enforce()

    def with_inputs(self, change: Callable[[Path, Any], Any]) -> Trial:
        """Return a trial with `change` applied to each argument, for the reference too."""
        return self._with_calls([call.map_leaves(change) for call in self.calls])

    def _with_calls(self, calls: list[Call]) -> Trial:
        changed = Trial(self.op, self.case, self.dtype, self.seed)
        changed.calls = calls
        return changed

    def suited_to(self, kernel: Kernel) -> Trial:
        """Send no gradient into rows that `kernel` leaves undefined, as its caller must not."""
        keyless = self.op.keyless
        if not (kernel.keyless_undefined and keyless and keyless.upstream is not None):
            return self
        if not any(keyless.rows(call).any() for call in self.calls):
            return self  # and so keep its references
        changed = self._with_calls([call.map(Tensor.clone) for call in self.calls])
        for call in changed.calls:
            call.args[keyless.upstream][keyless.rows(call)] = 0
        return changed

    def staged(self, kernel: Kernel, call: Call) -> Staging:
        """Copy a call's tensors to the kernel's device, in the case's layout."""
        call, layout = call.map(Tensor.contiguous), self.case.layout
        paths = [p for p, x in call.by_path.items() if layout != "strided" or x.is_floating_point()]
        return Staging(self.op.observed(kernel), call, dict.fromkeys(paths, layout))

    def _call(self, kernel: Kernel, call: Call) -> dict[str, Any]:
        """Call the kernel, check that it left its inputs alone, and return its outputs."""
        __tracebackhide__ = True
        staging = self.staged(kernel, call)
        return staging.fetch(self.named(staging.run()))

    def named(self, result: Any) -> dict[str, Any]:
        __tracebackhide__ = True
        outputs, names = as_tuple(result), self.op.outputs
        if len(outputs) != len(names):
            raise Malformed(f"got {len(outputs)} outputs, expected {', '.join(names)}")
        return dict(zip(names, outputs, strict=True))

    def judge(self, draws: Sequence[dict[str, Any]], kernel: Kernel) -> Judgement:
        __tracebackhide__ = True
        judgement = self._judge_each(draws, kernel)
        if judgement.complaint and (convention := self._convention_of(draws, kernel)):
            return replace(judgement, hint=f"this would be right with {convention}")
        return judgement

    def _convention_of(self, draws: Sequence[dict[str, Any]], kernel: Kernel) -> str | None:
        """Find another convention of the op under which these outputs are right."""
        for convention, keywords in self.op.conventions.items():
            other = self._with_calls(
                [Call(*c.args, **{**c.kwargs, **keywords}) for c in self.calls]
            )
            with contextlib.suppress(Malformed, TooLoose):
                if other._judge_each(draws, kernel).complaint:
                    continue
                # One that differs from ours by no more than rounding would fit only by chance.
                if self._judge_each(other._baselines(), kernel).complaint:
                    return convention
        return None

    def _baselines(self) -> list[dict[str, Any]]:
        return [self.named(call.map(Tensor.clone).to(self.op.reference)) for call in self.calls]

    def _judge_each(self, draws: Sequence[dict[str, Any]], kernel: Kernel) -> Judgement:
        __tracebackhide__ = True
        budgets = self._budgets_for(kernel)
        findings = {}
        for name in self.op.outputs:
            outputs = [outputs[name] for outputs in draws]
            if name in budgets:
                findings[name] = self._measured(name, outputs, budgets[name], kernel)
            else:
                findings[name] = self._compared(name, outputs, kernel.precision)
        return Judgement(findings)

    def _measured(self, name: str, outputs: list[Any], budget: Budget, kernel: Kernel) -> Finding:
        __tracebackhide__ = True
        is_pooled = len(outputs) > 1
        shape = budget.reference.shape[1:] if is_pooled else budget.reference.shape
        for output in outputs:
            check_form(name, output, shape, budget.dtype)
        axes = [*(["draw"] if is_pooled else []), *(self.op.outputs[name] or ("row", "column"))]
        output = _pool(outputs)
        if kernel.keyless_undefined:
            output = self._with_keyless_rows_right(name, output, budget.reference)
        if name in self.op.unspecified:
            is_free = _pool([self.op.unspecified[name](call) for call in self.calls])
            output = budget.reference.to(output.dtype).where(is_free & output.isfinite(), output)
        return measured(output, budget, axes)

    def _compared(self, name: str, outputs: list[Any], precision: float) -> Finding:
        """Judge an output that has no budget."""
        __tracebackhide__ = True

        def reference(*args: Any, **kwargs: Any) -> Any:
            return self.named(self.op.reference(*args, **kwargs))[name]

        if (name, precision) not in self._exact:
            self._exact[name, precision] = [
                Exact(name, reference, call, precision) for call in self.calls
            ]
        complaints = map(Exact.complain, self._exact[name, precision], outputs)
        return Finding(complaint=next(filter(None, complaints), ""))

    def _with_keyless_rows_right(self, name: str, output: Tensor, reference: Tensor) -> Tensor:
        keyless = self.op.keyless
        if not keyless or name not in keyless.outputs:
            return output
        rows = _pool([keyless.rows(call) for call in self.calls])
        return output.index_put((rows,), reference[rows].to(output.dtype))

    @functools.cached_property
    def results(self) -> Results:
        """The reference and the baseline of each output that is computed and rounded."""
        plain = [] if self.op.updates else self._baselines()
        first = plain[0] if plain else {}
        names = [name for name, x in first.items() if x is not None and is_rounded(x.dtype)]
        if not names:
            return {}
        exact = [self.named(call.map(widened_copy).to(self.op.reference)) for call in self.calls]
        return {
            name: (_pool([each[name] for each in exact]), _pool([each[name] for each in plain]))
            for name in names
        }

    def _budgets_for(self, kernel: Kernel) -> dict[str, Budget]:
        """Return each output's budget. The built-in baselines need no second opinion."""
        allowances = (kernel.precision, kernel.budget_factor)
        if allowances not in self._budgets:
            inputs, budgets = self.calls[0].tensors, {}
            for name, (exact, baseline) in self.results.items():
                unit = coarsest_unit([*inputs, baseline])
                roundoff = Roundoff(unit, scale_of(inputs), *allowances)
                budgets[name] = Budget(exact, baseline, roundoff, is_sound=True)
                budgets[name].refuse_if_zeros_pass()
            self._budgets[allowances] = budgets
        return self._budgets[allowances]


def require_layout(kernel: Kernel, layout: str) -> None:
    if layout not in kernel.layouts:
        raise Unsupported(f"the backend's LAYOUTS leave out {layout}")


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def _pool(draws: list[Tensor]) -> Tensor:
    """Stack the draws of an output along a new first axis, if there are several."""
    return (draws[0] if len(draws) == 1 else torch.stack(draws)).detach()


def _assert_repeated(first: dict[str, Any], later: dict[str, Any]) -> None:
    __tracebackhide__ = True
    for name, output in first.items():
        if output is not None and not same_bits(output, later[name]):
            raise AssertionError(f"{name} differs between two calls with the same inputs")
