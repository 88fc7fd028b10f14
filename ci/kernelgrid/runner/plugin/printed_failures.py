"""Keeps what a test prints or logs, and fails the test for a line that `fail-on` matches."""

from __future__ import annotations

import functools
import re
from collections.abc import Generator, Iterator

import pytest

from kernelgrid.base.logs import LineReader, find_line, read_ends
from kernelgrid.base.text import OUTPUT_CAP, clip, shorten
from kernelgrid.runner.plugin.pytest_reports import is_subtest
from kernelgrid.runner.plugin.recorder import Recorder

_Phase = Generator[None, None, None]
# As in "WARNING  name:file.py:12 ". The bounds keep it quick on a long line.
_LOG_PREFIX = re.compile(r"^\S{1,40} +\S{1,200}:[^\s:]{1,200}:\d+ ", re.MULTILINE)


class PrintedFailures:
    def __init__(self, fail_on: str, recorder: Recorder) -> None:
        self._fail_on = fail_on
        self._recorder = recorder
        self._is_in_test = False  # never so in xdist's controller, which runs none
        self._output: list[str] = []
        self._fail_line: str | None = None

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
        self._fail_line = self._fail_line or find_line(self._fail_on, _spellings(text))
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
        except pytest.skip.Exception:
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


def _spellings(text: str) -> Iterator[str]:
    yield text
    if _LOG_PREFIX.match(text):  # a captured log: try its messages alone, too
        yield _LOG_PREFIX.sub("", text)
