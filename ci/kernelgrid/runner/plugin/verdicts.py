"""Journals each attempt at a test, with its verdict."""

from __future__ import annotations

import copy
import pkgutil
import traceback
from collections.abc import Generator
from dataclasses import replace

import pytest

from kernelgrid import Unsupported
from kernelgrid.base.text import OUTPUT_CAP, clip, printable
from kernelgrid.model.facts import Facts, begin_notebook, notebook
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import Remarked, StepKind
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.plugin.naming import Names
from kernelgrid.runner.plugin.printed_failures import PrintedFailures
from kernelgrid.runner.plugin.pytest_reports import attach_facts, combine, remember_status
from kernelgrid.runner.plugin.recorder import Recorder
from kernelgrid.runner.plugin.return_values import checking_return_value, truth
from kernelgrid.runner.plugin.selection import runs_nothing
from kernelgrid.runner.plugin.shared_fixtures import SharedFixtures
from kernelgrid.runner.plugin.source_lines import failing_line


class Verdicts:
    def __init__(
        self,
        job: Job,
        recorder: Recorder,
        names: Names,
        printed: PrintedFailures,
        shared_fixtures: SharedFixtures,
    ) -> None:
        assert job.suite
        self._plan = job.plan
        self._suite = job.suite
        self._recorder = recorder
        self._names = names
        self._printed = printed
        self._shared_fixtures = shared_fixtures
        self._was_healthy = False
        self._test = ""  # stays empty in xdist's controller, which runs none
        self._reports: list[pytest.TestReport] = []
        self._is_shared_fault = False
        self._remark = ""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if self._plan.health and not self._was_healthy:
            self._check_first_health()
        self._test = self._names.id_of(item)
        try:
            outcome = yield
            if runs_nothing(item.config):
                self._recorder.begin(StepKind.IDLE)
            else:
                self._finish_attempt()
        except BaseException:
            self._recorder.begin(StepKind.IDLE)
            raise
        finally:
            self._test, self._reports = "", []
        return outcome

    def pytest_runtest_logstart(self) -> None:
        if self._test and self._reports:  # pytest-rerunfailures tries the test again
            self._finish_attempt(is_rerun=True)

    def _finish_attempt(self, *, is_rerun: bool = False) -> None:
        attempt = combine(self._reports, self._printed.take_output())
        if self._remark and not attempt.message:
            attempt = replace(attempt, message=self._remark)
        failure = "" if is_rerun else self._health_failure()
        if failure:
            message = f"left the device unusable ({self._plan.health}: {failure})"
            message = f"{message}\n{attempt.message}".strip()
            attempt = replace(attempt, status=Status.CRASHED, message=message)
        self._recorder.finish(
            StepKind.TEST, self._test, attempt, is_rerun=is_rerun, is_shared=self._is_shared_fault
        )
        self._reports, self._is_shared_fault, self._remark = [], False, ""
        if failure:
            self._recorder.retire()

    def _check_first_health(self) -> None:
        """So that no test is blamed for a device that was dead before it."""
        self._recorder.begin(StepKind.START)
        if failure := self._health_failure():
            reason = f"the device is unusable in a fresh process ({self._plan.health}: {failure})"
            self._recorder.give_up(reason)
        self._was_healthy = True

    def _health_failure(self) -> str:
        """What the environment's `health` function finds wrong, if anything."""
        if not self._plan.health:
            return ""
        try:
            answer = pkgutil.resolve_name(self._plan.health)()
            return "returned False" if truth(answer) is False else ""
        except Exception as error:
            return "".join(traceback.format_exception_only(error)).strip()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        self._recorder.begin(StepKind.TEST, self._test)  # here, so each rerun has a whole timeout
        begin_notebook(self._recorder.announce)
        yield

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        self._recorder.captures.show()
        try:
            yield from checking_return_value(
                item, self._point_out, may_fail=self._suite.fail_on_returned_false
            )
        finally:
            notebook().announce("")  # a case that has raised is not to blame for the teardown

    def _point_out(self, value: str) -> None:
        self._remark = f"returned {value}, which is taken for no verdict. Use assert."
        self._recorder.add(Remarked(f"{self._test} {self._remark}"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and report.failed and not notebook().facts.location:
            notebook().facts |= Facts(location=failing_line(call.excinfo.value, self._names.root))
        attach_facts(report, notebook().facts)
        self._is_shared_fault |= self._shared_fixtures.may_have_caused(call)
        if call.excinfo and isinstance(call.excinfo.value, Unsupported):
            remember_status(report, Status.UNSUPPORTED)
            vars(report).pop("wasxfail", None)
            report.outcome = "skipped"
            report.longrepr = (str(item.path), 0, str(call.excinfo.value))
        elif report.failed and self._plan.known:
            self._soften_if_known(report)
        return report

    def _soften_if_known(self, report: pytest.TestReport) -> None:
        """Show pytest an xfail, so that -x goes on, and no plugin reruns the test."""
        attempt = combine([report]).captured(self._recorder.journal.redactor)
        if entry := self._plan.known_failures.explaining(self._suite.name, self._test, attempt):
            remember_status(report, attempt.status)
            report.outcome, report.wasxfail = "skipped", entry.reason

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._test:
            return
        if str(report.outcome) == "rerun":
            remember_status(report, Status.FAILED)
        self._reports.append(report if report.passed else copy.copy(report))
        if report.failed:
            text = report.longreprtext
            # xdist dies of text that is not valid Unicode.
            if len(text) > OUTPUT_CAP or printable(text) != text:
                report.longrepr = clip(text, OUTPUT_CAP, self._recorder.journal.redactor)
