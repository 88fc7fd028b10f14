"""Records what each test launched, and tells the user."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from kernelgrid import Unsupported
from kernelgrid.model.facts import TRITON_LAUNCHES, notebook
from kernelsuites.triton_cpu import settings

_MOST_NAMED = 5


class Watcher:
    launches = 0  # in this process so far

    def __init__(self) -> None:
        self._at_setup = 0
        self._idle: list[str] = []

    def pytest_report_header(self) -> str:
        return f"triton_cpu: {settings.summary()}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._at_setup = Watcher.launches

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            return (yield)
        except Unsupported as why:  # such as inline assembly
            if notebook().has_runner:
                raise
            raise pytest.skip.Exception(str(why), _use_item_location=True) from None
        finally:
            item.user_properties.append((TRITON_LAUNCHES, Watcher.launches - self._at_setup))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (
            report.when == "call"
            and report.passed
            and (TRITON_LAUNCHES, 0) in report.user_properties
        ):
            self._idle.append(report.nodeid)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """A library that has fallen back to plain PyTorch passes its tests too."""
        if self._idle:
            heading = f"triton_cpu: {len(self._idle)} passed without launching a Triton kernel"
            terminalreporter.write_sep("=", heading, yellow=True)
            more = ["..."] if len(self._idle) > _MOST_NAMED else []
            terminalreporter.write_line("\n".join([*self._idle[:_MOST_NAMED], *more]))
