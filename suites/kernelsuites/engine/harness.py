"""Makes pytest tests of ops: one for each case of the tier, in each dtype."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import pytest
import torch

from kernelgrid.model.facts import notebook
from kernelgrid.model.locations import describe_test
from kernelsuites import backends
from kernelsuites.engine import timing
from kernelsuites.engine.cases import TIERS, Case, Op, dtype_name
from kernelsuites.engine.reuse import trial_of
from kernelsuites.engine.suite_checks import CHECKS

Test = TypeVar("Test", bound=Callable[..., None])


def tier() -> str:
    """Return the tier that the column asks for."""
    name = os.environ.get("KERNELGRID_TIER", "smoke")
    if name not in TIERS:
        raise ValueError(f"KERNELGRID_TIER is {name!r}. Choose from: {', '.join(TIERS)}.")
    return name


def is_simulated() -> bool:
    """Tell whether kernels run in a simulator, even where the column forgets to say so."""
    switches = (os.environ.get(name, "0") for name in ("TRITON_INTERPRET", "NKI_SIMULATOR"))
    evidence = os.environ.get("KERNELGRID_EVIDENCE", "host")
    return evidence not in ("device", "host") or any(value not in ("", "0") for value in switches)


def on_cases_of(op: Op) -> Callable[[Test], Test]:
    """Mark a test that takes `case` and `dtype`, so that it runs on each case of `op`.

    Its module must import `pytest_generate_tests`.
    """

    def mark(test: Test) -> Test:
        vars(test)["op"] = op
        return test

    return mark


def conformance(op: Op) -> Callable[[Case, torch.dtype], None]:
    """Make the test that every op gets."""

    @on_cases_of(replace(op, cases=[*op.cases, *op.further_cases]))
    def test(case: Case, dtype: torch.dtype) -> None:
        __tracebackhide__ = True
        kernel = backends.kernel(op.name, dtype, op.overwritable)
        trial = trial_of(op, case, dtype).suited_to(kernel)
        CHECKS[case.check](trial, kernel)
        if case.timed and tier() == "perf" and not is_simulated():
            call = trial.calls[0]
            flops = op.flops(call) if op.flops else None
            notebook().note(**timing.measure(kernel, trial.staged(kernel, call).call, flops))

    describe_test(test, op.name)
    return test


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    backends.configured()  # so that a missing backend is one error, not one per test
    op: Op = metafunc.function.op
    pairs = op.cases_in(tier())
    ids = [f"{case.name}-{dtype_name(dtype)}" for case, dtype in pairs]
    metafunc.parametrize(("case", "dtype"), pairs, ids=ids)
