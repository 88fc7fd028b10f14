"""What was found in each output, and what follows from that for the test and its report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kernelgrid.model.facts import BUDGET, notebook
from kernelrefs.budget import Budget, TooLoose
from kernelrefs.explain import error_map, explain

_INDEX_DTYPES = {torch.int32, torch.int64}  # torch's are int64, and a kernel's seldom


class Malformed(AssertionError):
    """The outputs have the wrong number, type, shape or dtype."""


@dataclass(frozen=True)
class Finding:
    """How one output did."""

    used: float = 0  # the share of its error budget
    complaint: str = ""
    error_map: str = ""
    doubt: TooLoose | None = None  # why it could not be judged


def worse_of(one: Finding, other: Finding) -> Finding:
    """A complaint is worse than a doubt, and a doubt than any pass."""
    return max(one, other, key=lambda each: (bool(each.complaint), bool(each.doubt), each.used))


def measured(output: Tensor, budget: Budget, axes: Sequence[str] = ()) -> Finding:
    verdict = budget.measure(output)
    if verdict.used <= 1:
        return Finding(verdict.used)
    complaint = explain(output, budget.reference, verdict, axes)
    return Finding(verdict.used, complaint, error_map(verdict))


@dataclass(frozen=True)
class Judgement:
    findings: Mapping[str, Finding]  # by the output's name
    hint: str = ""  # what would explain the complaints

    @property
    def used(self) -> float:
        return max((finding.used for finding in self.findings.values()), default=0)

    @property
    def complaint(self) -> str:
        found = self.findings.items()
        lines = [f"{name}: {one.complaint}" for name, one in found if one.complaint]
        return "\n".join([self.hint, *lines] if self.hint else lines)

    @property
    def doubts(self) -> dict[str, TooLoose]:
        return {name: one.doubt for name, one in self.findings.items() if one.doubt}

    def record(self) -> None:
        """Store the largest share of the budget so far with the running test."""
        used = max(self.used, float(notebook().facts.properties.get(BUDGET, 0)))
        notebook().note(budget_used=f"{used:.4g}")
        worst = max(self.findings.values(), key=lambda finding: finding.used, default=Finding())
        if worst.error_map:
            notebook().note(error_map=worst.error_map)

    def enforce(self) -> float:
        """Record this, and raise unless each output is right. Returns the share that was used."""
        __tracebackhide__ = True
        self.record()
        if self.complaint:
            raise AssertionError(self.complaint)
        for name, doubt in self.doubts.items():
            raise type(doubt)(f"{name}: {doubt}")
        return self.used


def check_names(got: Sequence[str], expected: Sequence[str]) -> None:
    __tracebackhide__ = True
    if len(got) != len(expected):
        raise Malformed(f"got {len(got)} outputs, expected {', '.join(expected)}")
    if set(got) != set(expected):
        raise Malformed(f"got {', '.join(got)}, expected {', '.join(expected)}")


def check_form(
    name: str, output: Any, shape: torch.Size, dtype: torch.dtype, remedy: str = ""
) -> None:
    __tracebackhide__ = True
    if not isinstance(output, Tensor):
        raise Malformed(f"{name} is a {type(output).__name__}, not a tensor")
    if output.shape != shape:
        raise Malformed(f"{name} has shape {tuple(output.shape)}, not {tuple(shape)}")
    if output.dtype != dtype and {output.dtype, dtype} != _INDEX_DTYPES:
        raise Malformed(f"{name} has dtype {output.dtype}, not {dtype}{remedy}")
