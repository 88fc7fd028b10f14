"""Fails a test for an exception in one of its threads. pytest would pass it, with a warning."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Generator

import pytest

_Phase = Generator[None, None, None]
_WARNING = "PytestUnhandledThreadExceptionWarning"


class ThreadErrors:
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> _Phase:
        yield from _watching_threads(item)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> _Phase:
        yield from _watching_threads(item)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> _Phase:
        yield from _watching_threads(item)


def _watching_threads(item: pytest.Item) -> _Phase:
    __tracebackhide__ = True
    errors: list[BaseException] = []
    usual = threading.excepthook

    def note(thrown: threading.ExceptHookArgs) -> None:
        if isinstance(thrown.exc_value, Exception | pytest.fail.Exception):
            errors.append(thrown.exc_value)
        usual(thrown)

    threading.excepthook = note
    try:
        yield
    finally:
        if threading.excepthook is note:  # or else a fixture has set its own
            threading.excepthook = usual
    if errors and not _expects_one(item):
        summary = "".join(traceback.format_exception_only(errors[0])).strip()
        story = "".join(traceback.format_exception(errors[0]))
        pytest.fail(f"in a thread: {summary}\n\n{story}", pytrace=False)


def _expects_one(item: pytest.Item) -> bool:
    filters = (str(one) for mark in item.iter_markers("filterwarnings") for one in mark.args)
    return any(one.startswith("ignore") and _WARNING in one for one in filters)
