"""Makes a test that returns False fail. pytest would pass it, with a warning."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

import pytest


def checking_return_value(item: pytest.Item) -> Generator[None, None, None]:
    """The body of a wrapper round `pytest_runtest_call`."""
    if not isinstance(item, pytest.Function):
        return (yield)
    function = item.obj
    item.obj = _failing_on_false(function)
    if hasattr(item.instance, "asyncSetUp"):  # unittest looks an async test up by itself
        setattr(item.instance, item.name, item.obj)
    try:
        return (yield)
    finally:
        item.obj = function


def truth(value: Any) -> bool | None:
    """For a bool, NumPy's and torch's included, whether it is true throughout; else None."""
    if isinstance(value, bool):
        return value
    return bool(value.all()) if str(getattr(value, "dtype", "")).endswith("bool") else None


def _failing_on_false(function: Callable[..., Any]) -> Callable[..., Any]:
    def verdict(value: object) -> object:
        is_true = truth(value)
        if is_true is False:
            pytest.fail("the test returned False", pytrace=False)
        return None if is_true else value

    def checked(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        return verdict(function(*args, **kwargs))

    async def checked_async(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        return verdict(await function(*args, **kwargs))

    if inspect.isasyncgenfunction(function):
        return function
    wrapper = checked_async if inspect.iscoroutinefunction(function) else checked
    return functools.update_wrapper(wrapper, function)
