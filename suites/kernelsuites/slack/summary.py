"""Lists the weak tests at the end of a plain pytest run."""

from __future__ import annotations

import pytest

from kernelgrid.model.facts import Facts
from kernelgrid.model.weakness import Fault, faults_passed, join_faults

_MOST_LINES = 25


class Summary:
    """Goes by the reports, since those are all that xdist's controller sees."""

    def __init__(self) -> None:
        self._weak: dict[str, list[Fault]] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        facts = Facts({name: text for name, text in report.user_properties if type(text) is str})
        if faults := faults_passed(facts):
            self._weak[report.nodeid] = faults

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._weak:
            return
        tests = sorted(self._weak, key=lambda test: (-len(self._weak[test]), test))
        shown = tests if terminalreporter.verbosity > 0 else tests[:_MOST_LINES]
        terminalreporter.section("weak tests", yellow=True)
        for test in shown:
            terminalreporter.line(f"{test} would also pass: {join_faults(self._weak[test])}")
        if len(shown) < len(tests):
            terminalreporter.line(f"and {len(tests) - len(shown)} more, which -v lists")
