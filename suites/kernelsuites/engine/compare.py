"""Holds outputs against their error budgets, and records how that went for the report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from kernelgrid.model.facts import BUDGET, notebook
from kernelrefs.budget import Budget
from kernelrefs.explain import error_map, explain
from kernelsuites.engine.cases import Call

Outputs = Mapping[str, Sequence[str]]  # each output's name, with the names of its axes


def assert_close(actual: Any, op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> float:
    """Fail unless `actual` is `op(*args, **kwargs)`, within the error budget.

    `op` is plain PyTorch, and returns a tensor or a tuple of them. It runs twice on the CPU: in
    float64, and in the inputs' own dtype. Returns the share of the budget that was used.
    """
    __tracebackhide__ = True
    budgets = budgets_for(op, [Call(*args, **kwargs).map(lambda x: x.detach().cpu())])
    names = ["output"] if len(budgets) == 1 else [f"output {i}" for i in range(len(budgets))]
    outputs = well_formed(actual, names, [(b.reference.shape, b.dtype) for b in budgets])
    return judge(outputs, budgets, dict.fromkeys(names, ()))


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def pool(draws: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    """Stack each output over all draws, along a new first axis if there are several."""
    if len(draws) == 1:
        return list(draws[0])
    return [torch.stack(parts) for parts in zip(*draws, strict=True)]


def budgets_for(
    op: Callable[..., Any], calls: Sequence[Call], precision: float = 0
) -> list[Budget]:
    """Run `op` in float64 and in the inputs' own dtype, and make a budget for each output."""

    def widen(x: Tensor) -> Tensor:
        return x.to(torch.float64, copy=True) if x.is_floating_point() else x.clone()

    references = pool([as_tuple(call.map(widen).to(op)) for call in calls])
    baselines = pool([as_tuple(call.map(Tensor.clone).to(op)) for call in calls])
    if any(reference.dtype != torch.float64 for reference in references):
        raise TypeError("the reference must compute in its inputs' dtype, but it left float64")
    return [
        Budget(reference.detach(), baseline.detach(), calls[0].tensors, precision)
        for reference, baseline in zip(references, baselines, strict=True)
    ]


def well_formed(
    result: Any, names: Sequence[str], forms: Sequence[tuple[torch.Size, torch.dtype]]
) -> list[Tensor]:
    """Check the outputs' number, shapes and dtypes, and return copies of them on the CPU."""
    __tracebackhide__ = True
    outputs = as_tuple(result)
    if len(outputs) != len(names):
        raise AssertionError(f"got {len(outputs)} outputs, expected {', '.join(names)}")
    for name, output, (shape, dtype) in zip(names, outputs, forms, strict=True):
        if not isinstance(output, Tensor):
            raise AssertionError(f"{name} is a {type(output).__name__}, not a tensor")
        if output.shape != shape:
            raise AssertionError(f"{name} has shape {tuple(output.shape)}, not {tuple(shape)}")
        if output.dtype != dtype:
            raise AssertionError(f"{name} has dtype {output.dtype}, not {dtype}")
    return [output.detach().to("cpu", copy=True) for output in outputs]


def judge(outputs: Sequence[Tensor], budgets: Sequence[Budget], names: Outputs) -> float:
    """Raise AssertionError if an output is over its budget. Returns the largest share used."""
    __tracebackhide__ = True
    verdicts = [budget.measure(output) for output, budget in zip(outputs, budgets, strict=True)]
    worst = max(verdicts, key=lambda verdict: verdict.used)
    used = max(worst.used, float(notebook().facts.properties.get(BUDGET, 0)))
    notebook().note(budget_used=f"{used:.4g}")
    if worst.used > 1:
        notebook().note(error_map=error_map(worst))
        rows = zip(names.items(), outputs, budgets, verdicts, strict=True)
        raise AssertionError(
            "\n".join(
                f"{name}: {explain(output, budget.reference, verdict, axes)}"
                for (name, axes), output, budget, verdict in rows
                if verdict.used > 1
            )
        )
    return worst.used
