"""`kernel_test`, which makes a pytest test of a kernel, its reference and its inputs."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pytest
import torch

from kernelgrid import Unsupported
from kernelgrid.model.facts import begin_notebook, notebook
from kernelgrid.model.locations import describe_test
from kernelsuites.engine.calls import Kernel, wait_for
from kernelsuites.engine.cases import DTYPES, dtype_name
from kernelsuites.engine.layouts import CONTIGUOUS
from kernelsuites.engine.precision import Precision
from kernelsuites.engine.user import checks, options, running
from kernelsuites.engine.user.case import BadUse, Case
from kernelsuites.engine.user.drawing import Draw, from_short_form
from kernelsuites.engine.user.planning import Plan, check_names
from kernelsuites.engine.user.subject import Subject

# Each kind of check: how it tries a case, and which cases.
_KINDS = {
    "values": (checks.check_values, Plan.values),
    "gradients": (checks.check_gradients, Plan.gradients),
    "layouts": (checks.check_values, Plan.layouts),
    "memory": (checks.check_memory, Plan.memory),
    "state": (checks.check_state, Plan.state),
}


def kernel_test(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Callable[[Draw], Mapping[str, Any]] | Mapping[str, Any],
    *,
    dtypes: Iterable[str | torch.dtype] | str | torch.dtype = DTYPES,
    grad: Iterable[str] = (),
    inplace: Iterable[str] = (),
    device: str | torch.device | None = None,
    layouts: Iterable[str] | Mapping[str, Iterable[str]] | None = None,
    precision: Precision | Mapping[Any, Precision] | None = None,
    examples: int = 20,
    configs: int = 16,
    cases: Iterable[Mapping[str, Any]] = (),
    timed: Iterable[Mapping[str, Any]] = (),
) -> Callable[..., None]:
    """Make a pytest test that holds `kernel` to `reference`. Assign it to a `test_` name.

    It has one id for each dtype and kind of check: values, gradients, layouts, memory and state.

    Args:
        kernel: The function under test. It gets the inputs as keywords.
        reference: The same function in plain PyTorch. It runs on the CPU.
        inputs: A function of `draw` that returns the inputs by name, or their shapes by name,
            such as `{"x": "rows width"}`.
        dtypes: The dtypes to test.
        grad: The inputs whose gradients are checked.
        inplace: The inputs that the kernel may overwrite; "grad_output" for upstream gradients.
        device: Where the kernel gets its inputs. By default the column's device, or the CPU.
        layouts: The only layouts that the kernel takes, or a dict of those for some inputs.
        precision: What the kernel rounds to inside, such as "tf32"; or one for each dtype.
        examples: How many random cases to try, besides those that are always tried.
        configs: How many of a Triton autotuner's configurations to try, at most.
        cases: Cases to try first, such as `{"rows": 3, "width": 129}`.
        timed: Cases to time, once their outputs are right.
    """
    __tracebackhide__ = True
    grad, inplace = options.one_or_more(grad), options.one_or_more(inplace)
    allowed, by_input = options.read_layouts(layouts)
    for name, function in (("kernel", kernel), ("reference", reference)):
        _check_function(name, function, inputs)
    if isinstance(inputs, Mapping):
        check_names(list(inputs), grad, inplace, by_input)
        inputs = from_short_form(inputs)
    elif not callable(inputs):
        raise BadUse("inputs must be a function of `draw`, or a dict such as {'x': 'rows width'}")
    tested = options.read_dtypes(dtypes)
    units = options.read_precision(precision, tested)
    examples = options.read_count("examples", examples)
    configs = options.read_count("configs", configs)
    kept, timed_cases = options.read_cases(cases), options.read_cases(timed)

    @functools.cache
    def planned(dtype: torch.dtype, where: str, count: int, seed: int) -> tuple[Subject, Plan]:
        __tracebackhide__ = True
        wait = functools.partial(wait_for, where)
        described = Kernel(
            kernel, where, units.get(dtype, 0), synchronize=wait, inplace=inplace, layouts=allowed
        )
        subject = Subject(described, reference, inputs, dtype, grad, by_input)
        return subject, Plan(subject, kept, count, seed)

    def run(check: str | Case, dtype: torch.dtype, request: pytest.FixtureRequest) -> None:
        __tracebackhide__ = True
        _require_hypothesis()
        with _reporting_to(request):
            where, seed = options.device_wanted(device), options.seed_wanted(request.config)
            subject, plan = planned(dtype, where, options.examples_wanted(examples), seed)
            if dtype in units:
                notebook().note(precision=f"{units[dtype]:.3g}")
            if isinstance(check, Case):
                running.time_case(subject, plan.completed(check))
            else:
                try_case, list_cases = _KINDS[check]
                tried = running.each_case(try_case, subject, list_cases(plan))
                if check in ("values", "gradients"):
                    tried = running.and_each_config(try_case, subject, tried, plan, configs)
                running.conclude(try_case, subject, tried, plan.left_out)

    # The first parameter is for `self`, if the test stands in a class. The others are not called
    # `dtype` or the like, which a conftest.py may parametrise too.
    def test(_: object = None, /, *, kernel_check: Any, kernel_dtype: Any, request: Any) -> None:
        __tracebackhide__ = True
        run(kernel_check, kernel_dtype, request)

    test.__module__ = sys._getframe(1).f_globals.get("__name__", __name__)
    describe_test(test, _name_of(kernel))
    # kernelgrid's runner asks this of each id, so that no timing shares its device.
    vars(test)["kernelgrid_alone"] = lambda given: isinstance(given["kernel_check"], Case)
    named = _checks_by_name(bool(grad), allowed, timed_cases)
    parameters = [
        pytest.param(check, dtype, id=f"{name}-{dtype_name(dtype)}")
        for name, check in named.items()
        for dtype in tested
    ]
    pytest.mark.parametrize(("kernel_check", "kernel_dtype"), parameters)(test)
    return test


def _name_of(kernel: Callable[..., Any]) -> str:
    """Empty for a lambda."""
    if isinstance(kernel, functools.partial):
        return _name_of(kernel.func)
    name = getattr(kernel, "__name__", type(kernel).__name__)
    owner = getattr(kernel, "__self__", None)
    if owner is not None and name in ("apply", "forward", "__call__"):
        name = getattr(owner, "__name__", type(owner).__name__)
    return "" if name == "<lambda>" else str(name)


def _checks_by_name(
    has_gradients: bool, layouts: Sequence[str], timed: Sequence[Case]
) -> dict[str, str | Case]:
    named: dict[str, str | Case] = {kind: kind for kind in _KINDS}
    if not has_gradients:
        del named["gradients"]
    if set(layouts) <= {CONTIGUOUS}:
        del named["layouts"]
    for case in timed:
        named["-".join(["timing", *(f"{k}={_brief(v)}" for k, v in case.picks.items())])] = case
    return named


def _brief(pick: object) -> str:
    return getattr(pick, "__name__", None) or str(pick).removeprefix("torch.")


def _check_function(name: str, function: Any, inputs: Any) -> None:
    if not callable(function):
        raise BadUse(
            f"{name} is a {type(function).__name__}. Give the function, and do not call it."
        )
    if isinstance(inputs, Mapping) and inspect.isfunction(function):
        try:
            inspect.signature(function, follow_wrapped=False).bind(**inputs)
        except TypeError as error:
            raise BadUse(
                f"the {name} cannot take the inputs {', '.join(inputs)} as keywords: {error}. "
                "Rename them, or wrap it in a lambda."
            ) from None


def _require_hypothesis() -> None:
    if importlib.util.find_spec("hypothesis") is None:
        raise ModuleNotFoundError(
            "kernel_test needs the package hypothesis. Install it, or add it to the environment's "
            "`install` in matrix.toml.",
            name="hypothesis",
        )


@contextlib.contextmanager
def _reporting_to(request: pytest.FixtureRequest) -> Iterator[None]:
    """Under plain pytest, facts become the test's properties, and Unsupported becomes a skip."""
    __tracebackhide__ = True
    if notebook().has_runner:
        yield
        return
    begin_notebook()
    try:
        yield
    except Unsupported as why:
        pytest.skip(str(why))
    finally:
        request.node.user_properties.extend(notebook().facts.properties.items())
