"""Makes pytest tests of ops: one for each case of the tier, in each dtype."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypeVar

import pytest
import torch

from kernelsuites import backends
from kernelsuites.cases import TIERS, Case, Op, dtype_name
from kernelsuites.trial import Trial

Test = TypeVar("Test", bound=Callable[..., None])


def tier() -> str:
    name = os.environ.get("KERNELGRID_TIER", "smoke")
    if name not in TIERS:
        raise ValueError(f"KERNELGRID_TIER is {name!r}. Choose from: {', '.join(TIERS)}.")
    return name


def on_cases_of(op: Op) -> Callable[[Test], Test]:
    """For a test that takes `case` and `dtype`. Its module must import `pytest_generate_tests`."""

    def mark(test: Test) -> Test:
        vars(test)["op"] = op
        return test

    return mark


def conformance(op: Op) -> Callable[[Case, torch.dtype], None]:
    """The test that every op gets."""

    @on_cases_of(op)
    def test(case: Case, dtype: torch.dtype) -> None:
        __tracebackhide__ = True
        Trial(op, case, dtype).check(backends.kernel(op.name, dtype))

    return test


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    backends.configured()  # so that a missing backend is one error, not one per test
    op: Op = metafunc.function.op
    metafunc.parametrize("case", op.cases_in(tier()), ids=lambda case: case.name)
    metafunc.parametrize("dtype", op.dtypes, ids=dtype_name)
