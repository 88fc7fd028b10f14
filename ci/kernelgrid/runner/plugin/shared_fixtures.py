"""Notices when a test's turn includes the teardown of a fixture that other tests have used.

pytest blames the last test for a fault there. To run that test again alone is no retry of it.
"""

from __future__ import annotations

import inspect
from collections.abc import Collection, Generator
from typing import Any

import pytest

from kernelgrid.runner.plugin.recorder import Recorder


def named_fixtures(item: pytest.Item | None) -> Collection[str]:
    """Those that a test function takes as arguments, as opposed to those it gets unasked."""
    function = getattr(item, "function", None)
    return inspect.signature(function).parameters if function else ()


class SharedFixtures:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._own_code: set[object] = set()  # of the fixtures that last for one test
        self._was_torn_down = False

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if request.scope == "function":
            self._own_code.add(getattr(fixturedef.func, "__code__", None))
            return (yield)
        # Finalizers run last first, so these two enclose the fixture's own.
        request.addfinalizer(lambda: self._recorder.mark_shared(False))
        value = yield
        request.addfinalizer(self._begin_teardown)
        return value

    def _begin_teardown(self) -> None:
        self._was_torn_down = True
        self._recorder.mark_shared(True)

    def may_have_caused(self, call: pytest.CallInfo[None]) -> bool:
        """Whether a phase of a test has failed in such a teardown. Ask once after each phase."""
        was_torn_down, self._was_torn_down = self._was_torn_down, False
        if not was_torn_down or not call.excinfo:
            return False
        return not any(entry.frame.code.raw in self._own_code for entry in call.excinfo.traceback)
