"""Follows each test, and records what its comparisons came to."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Generator

import pytest

from kernelgrid.model.facts import BUDGET, begin_notebook, notebook
from kernelgrid.model.weakness import WEAK, join_faults
from kernelsuites.slack.callers import is_swapped, is_tests_own
from kernelsuites.slack.tally import Tally
from kernelsuites.slack.watching import Call, Watcher

_RECORDED = pytest.StashKey[list[tuple[str, str]]]()


class Auditor:
    def __init__(self) -> None:
        self._tally = Tally()
        self._module: str | None = None  # of the test whose body is running
        self._has_passed = True
        self._lock = threading.Lock()
        self._watcher = Watcher(self._hear)

    def close(self) -> None:
        self._watcher.close()

    def _hear(self, call: Call) -> None:
        module, tally = self._module, self._tally
        if module is None or not is_tests_own(call.caller, module):
            return
        with self._lock, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                with call.read() as pairs:
                    tally.add(pairs, call.has_passed, is_swapped(call.caller, call.name))
                    if call.has_partly_passed:  # the test may be counting the mismatches
                        tally.notice_every_fault()
            except Exception:  # whatever the values are, the test goes on as it would have
                tally.add_unreadable(has_passed=call.answer is not False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._tally, self._has_passed = Tally(), True
        if not notebook().has_runner:  # or it would hold the budget of an earlier test
            begin_notebook()
        for earlier in item.stash.get(_RECORDED, []):  # the test is being tried again
            with contextlib.suppress(ValueError):
                item.user_properties.remove(earlier)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        self._module = getattr(getattr(item, "module", None), "__name__", "")
        try:
            return (yield)
        finally:
            self._module = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.when == "teardown":  # the report whose properties are stored
            self._record(item)
        report = yield
        self._has_passed &= report.passed
        return report

    def _record(self, item: pytest.Item) -> None:
        found = {}
        checked = notebook().facts.figure(BUDGET)  # by kernelsuites' checks, which are strict
        used = self._tally.budget_used(self._has_passed)
        if used is not None:
            found[BUDGET] = f"{max(used, checked.value if checked else 0):.4g}"
        if self._has_passed and not checked and self._tally.faults_passed:
            found[WEAK] = join_faults(self._tally.faults_passed)
        for name, _ in item.user_properties:
            found.pop(name, None)  # the test's own word stands
        if checked and BUDGET in found:
            notebook().note(budget_used=found[BUDGET])  # kernelgrid prefers the notebook's
        item.stash[_RECORDED] = list(found.items())
        item.user_properties.extend(found.items())
