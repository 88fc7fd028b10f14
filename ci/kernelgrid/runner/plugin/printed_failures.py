"""Keeps what a test prints or logs, and fails the test for a line that `fail-on` matches."""

from __future__ import annotations

import contextlib
import functools
import logging
import unittest
from collections.abc import Callable, Generator
from typing import Any

import pytest

from kernelgrid import Unsupported
from kernelgrid.base.logs import LineReader, find_line, read_ends
from kernelgrid.base.text import OUTPUT_CAP, clip, shorten
from kernelgrid.model.results import Attempt
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import Quoted, StepKind
from kernelgrid.runner.plugin.pytest_reports import is_subtest
from kernelgrid.runner.plugin.recorder import Recorder

_Phase = Generator[None, None, None]
# The methods with which pytest itself reports on tests, and quotes what they printed.
_SUMMARIES = (
    *("summary_errors", "summary_failures", "summary_xfailures", "summary_warnings"),
    *("summary_passes", "summary_xpasses", "short_test_summary", "summary_stats"),
)


class PrintedFailures:
    def __init__(self, fail_on: str, recorder: Recorder) -> None:
        self._fail_on = fail_on
        self._recorder = recorder
        self._is_in_test = False  # never so in xdist's controller, which runs none
        self._output: list[str] = []
        self._fail_line: str | None = None
        self._logged_elsewhere: str | None = None  # outside any test
        self._make_record = logging.getLogRecordFactory()
        if fail_on:
            logging.setLogRecordFactory(self._read_record)

    def _read_record(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        """Search each message itself, whatever format, logger and handler it has."""
        record = self._make_record(*args, **kwargs)
        with contextlib.suppress(Exception):  # a handler reports a message that cannot be made
            line = find_line(self._fail_on, [record.getMessage()])
            if self._is_in_test:
                self._fail_line = self._fail_line or line
            else:
                self._logged_elsewhere = self._logged_elsewhere or line
        return record

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        reporter = session.config.pluginmanager.get_plugin("terminalreporter")
        for name in _SUMMARIES:
            if reporter and hasattr(reporter, name):
                quoting = functools.partial(self._quote, reporter, getattr(reporter, name))
                setattr(reporter, name, quoting)

    def _quote(self, reporter: Any, summarise: Callable[[], None]) -> None:
        """Say where one of pytest's summaries lies in the log."""
        reporter.flush()
        start = self._recorder.log_size()
        summarise()
        reporter.flush()
        if self._recorder.log_size() > start:
            self._recorder.add(Quoted(self._recorder.pid, start, self._recorder.log_size()))

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if self._logged_elsewhere:
            fault = Attempt(Status.FAILED, f"logged outside any test: {self._logged_elsewhere}")
            self._recorder.finish(StepKind.IDLE, WHOLE_SUITE, fault)

    def take_output(self) -> str:
        """All that the last attempt has printed. The next one starts afresh."""
        output = "\n".join(self._output)
        self._output, self._fail_line = [], None
        return output

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        # Clipped at the source, a flood is not kept, printed or sent between processes.
        vars(item)["add_report_section"] = functools.partial(self._add_section, item)
        self._is_in_test = True
        try:
            return (yield)
        finally:
            self._is_in_test = False
            vars(item).pop("add_report_section", None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._is_in_test and is_subtest(report):  # which has a capture of its own
            report.sections = [(title, self._read(text)) for title, text in report.sections]

    def _add_section(self, item: pytest.Item, when: str, key: str, content: str) -> None:
        if content:
            type(item).add_report_section(item, when, key, self._read(content))

    def _read(self, text: str) -> str:
        """Search and keep some captured text. Returns as much of it as pytest is to see."""
        if not text:
            return text
        self._fail_line = self._fail_line or find_line(self._fail_on, [text])
        self._output.append(shorten(text))
        if len(text) <= OUTPUT_CAP:
            return text
        return clip(text, OUTPUT_CAP, self._recorder.journal.redactor)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> _Phase:
        yield from self._watch_phase(may_fail=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> _Phase:
        yield from self._watch_phase(may_fail=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> _Phase:
        yield from self._watch_phase(may_fail=True)

    def _watch_phase(self, *, may_fail: bool) -> _Phase:
        __tracebackhide__ = True
        start = self._recorder.log_size()
        try:
            yield
        except (pytest.skip.Exception, unittest.SkipTest, Unsupported):
            self._read_log(start)
            self._fail_if_printed()
            raise
        except BaseException:
            self._read_log(start)
            self._fail_line = None  # the test has failed anyway
            raise
        self._read_log(start)
        if may_fail:
            self._fail_if_printed()

    def _read_log(self, start: int) -> None:
        """Search and keep what pytest has not captured, as under -s."""
        log = self._recorder.log
        if self._recorder.log_size() > start:
            pieces = LineReader(log, start).pieces(finished=True)
            self._fail_line = self._fail_line or find_line(self._fail_on, pieces)
            self._output.append(read_ends(log, start))

    def _fail_if_printed(self) -> None:
        __tracebackhide__ = True
        line, self._fail_line = self._fail_line, None
        if line:
            pytest.fail(f"printed: {shorten(line)}", pytrace=False)
