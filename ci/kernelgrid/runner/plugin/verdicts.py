"""Gives each test its verdict, and closes the holes through which pytest passes a wrong one."""

from __future__ import annotations

import copy
import functools
import pkgutil
import re
import traceback
from collections.abc import Callable, Generator, Iterator

import pytest

from kernelgrid import Unsupported
from kernelgrid.base.text import MESSAGE_CAP, OUTPUT_CAP, LineReader, clip, find_line, read_clipped
from kernelgrid.model import facts as properties
from kernelgrid.model.known_failures import judge
from kernelgrid.model.results import WHOLE_SUITE, Result
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.plugin.collection import Collection
from kernelgrid.runner.plugin.pytest_reports import TRUE_STATUS, combine
from kernelgrid.runner.plugin.recorder import Recorder
from kernelgrid.runner.plugin.return_values import checking_return_value, truth

_Phase = Generator[None, None, None]
_LOG_PREFIX = re.compile(r"^\S+ +\S+:\S+:\d+ ", re.MULTILINE)


class Verdicts:
    def __init__(self, job: Job, recorder: Recorder, collection: Collection) -> None:
        assert job.suite
        self._plan = job.plan
        self._suite = job.suite
        self._recorder = recorder
        self._collection = collection
        self._health: Callable[[], object] | None = None
        self._test = ""  # stays empty in xdist's controller, which runs none
        self._reports: list[pytest.TestReport] = []
        self._output: list[str] = []
        self._fail_line: str | None = None
        self._earlier: Result | None = None  # an attempt that pytest-rerunfailures discarded

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if self._plan.health and not self._health:
            self._check_first_health(self._plan.health)
        self._test, self._earlier, self._reports = self._collection.id_of(item), None, []
        # Clipped at the source, a flood is not kept, printed or sent between processes.
        vars(item)["add_report_section"] = functools.partial(self._add_section, item)
        try:
            outcome = yield
        except BaseException:
            self._recorder.begin("")
            raise
        finally:
            test, self._test = self._test, ""
            vars(item).pop("add_report_section", None)
        result = combine(self._reports)
        result.properties = {**result.properties, **properties.current}
        result.output = clip("\n".join(self._output))
        result = self._earlier.then(result) if self._earlier else result
        if sickness := self._sickness():
            message = f"left the device unusable ({self._plan.health}: {sickness})"
            result.status, result.message = "crashed", f"{message}\n{result.message}".strip()
        self._recorder.finish("test", test, result)
        if sickness:
            self._recorder.retire()
        return outcome

    def _check_first_health(self, name: str) -> None:
        """So that no test is blamed for a device that was dead before it."""
        self._recorder.begin("start")
        self._health = lambda: pkgutil.resolve_name(name)()
        if sickness := self._sickness():
            reason = f"the device is unusable in a fresh process ({name}: {sickness})"
            self._recorder.finish("", WHOLE_SUITE, Result("error", reason))
            self._recorder.add("stopped", reason=reason)
            self._recorder.retire()

    def _sickness(self) -> str:
        try:
            return "returned False" if self._health and truth(self._health()) is False else ""
        except Exception as error:
            return clip("".join(traceback.format_exception_only(error)).strip(), MESSAGE_CAP)

    def pytest_runtest_logstart(self) -> None:
        if not self._test:
            return
        if self._reports:
            self._earlier = combine(self._reports)
        self._reports, self._output, self._fail_line = [], [], None
        properties.current.clear()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._test:
            return
        if str(report.outcome) == "rerun":
            setattr(report, TRUE_STATUS, "failed")
        if hasattr(report, "context"):  # a subtest, which has a capture of its own
            report.sections = [(title, self._read(text)) for title, text in report.sections]
        self._reports.append(report if report.passed else copy.copy(report))
        if report.failed and clip(text := report.longreprtext) != text:
            report.longrepr = clip(text)  # xdist dies of text that is not valid Unicode

    def _add_section(self, item: pytest.Item, when: str, key: str, content: str) -> None:
        if content:
            type(item).add_report_section(item, when, key, self._read(content))

    def _read(self, text: str) -> str:
        if not text:
            return text
        self._fail_line = self._fail_line or find_line(self._suite.fail_on, _spellings(text))
        self._output.append(clipped := clip(text))
        return text if len(text) <= OUTPUT_CAP else clipped

    def _watch_output(self, *, may_fail: bool) -> _Phase:
        __tracebackhide__ = True
        start = self._recorder.log_size()
        try:
            yield
        except pytest.skip.Exception:
            self._fail_if_printed(start, may_fail=True)
            raise
        except BaseException:
            self._fail_if_printed(start, may_fail=False)
            self._fail_line = None  # the test has failed anyway
            raise
        if self._fail_line or self._recorder.log_size() > start:
            self._fail_if_printed(start, may_fail=may_fail)

    def _fail_if_printed(self, start: int, *, may_fail: bool) -> None:
        __tracebackhide__ = True
        log = self._recorder.log
        if self._recorder.log_size() > start:  # as under -s
            pieces = LineReader(log, start).pieces(finished=True)
            self._fail_line = self._fail_line or find_line(self._suite.fail_on, pieces)
            self._output.append(read_clipped(log, start))
        if may_fail and self._fail_line:
            line, self._fail_line = self._fail_line, None
            pytest.fail(f"printed: {line}", pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> _Phase:
        self._recorder.begin("test", self._test)  # here, so that each rerun gets the whole timeout
        yield from self._watch_output(may_fail=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> _Phase:
        yield from self._watch_output(may_fail=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> _Phase:
        yield from self._watch_output(may_fail=True)

    @pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_runtest_call")
    def pytest_check_return_value(self, item: pytest.Item) -> _Phase:
        self._recorder.captures.show()
        yield from checking_return_value(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and isinstance(call.excinfo.value, Unsupported):
            setattr(report, TRUE_STATUS, "unsupported")
            vars(report).pop("wasxfail", None)
            report.outcome = "skipped"
            report.longrepr = (str(item.path), 0, str(call.excinfo.value))
        elif report.failed and self._plan.known:
            result = combine([report])
            known = judge(self._plan.known, self._suite.name, self._test, result)
            if not known.bad:  # so that -x goes on, and no plugin reruns it
                setattr(report, TRUE_STATUS, result.status)
                report.outcome, report.wasxfail = "skipped", known.message
        return report


def _spellings(text: str) -> Iterator[str]:
    yield text
    if _LOG_PREFIX.match(text):  # a captured log: try its messages alone, too
        yield _LOG_PREFIX.sub("", text)
