"""Takes what a test returns for its verdict. pytest would pass it, with a warning."""

from __future__ import annotations

import functools
import inspect
import reprlib
from collections.abc import Callable, Generator
from typing import Any

import pytest

_VERDICT_KEYS = ("ok", "pass", "passed", "success", "correct")


def checking_return_value(
    item: pytest.Item, point_out: Callable[[str], None], *, may_fail: bool
) -> Generator[None, None, None]:
    """The body of a wrapper round `pytest_runtest_call`. `point_out` gets any other value."""

    def check(value: object) -> object:
        __tracebackhide__ = True
        if value is None or inspect.isawaitable(value) or hasattr(value, "__aiter__"):
            return value  # pytest knows what to say of a coroutine that nobody runs
        verdict = _verdict_in(value)
        shown = "False" if truth(value) is False else reprlib.repr(value)
        if verdict is False and may_fail:
            pytest.fail(f"the test returned {shown}", pytrace=False)
        if not verdict:
            point_out(shown)
        return None if verdict else value

    if not isinstance(item, pytest.Function):
        return (yield)
    function = item.obj
    item.obj = _checked(function, check)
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


def _verdict_in(value: object) -> bool | None:
    """Also of (ok, error), [ok, ok] and {"passed": ok}."""
    if isinstance(value, dict):
        value = [value[key] for key in _VERDICT_KEYS if key in value]
    if not isinstance(value, tuple | list):
        return truth(value)
    verdicts = {_verdict_in(part) for part in value} - {None}
    return all(verdicts) if verdicts else None


def _checked(function: Callable[..., Any], check: Callable[[object], object]) -> Callable[..., Any]:
    def checked(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        return check(function(*args, **kwargs))

    async def checked_async(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        return check(await function(*args, **kwargs))

    if inspect.isasyncgenfunction(function):
        return function
    wrapper = checked_async if inspect.iscoroutinefunction(function) else checked
    return functools.update_wrapper(wrapper, function)
