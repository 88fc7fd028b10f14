"""Reads pytest's reports on one test as one attempt."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

import pytest

from kernelgrid.base.plain_data import from_plain, to_plain
from kernelgrid.base.text import last_lines, shorten
from kernelgrid.model.facts import NO_FACTS, Facts
from kernelgrid.model.results import Attempt
from kernelgrid.model.words import Status

Report = pytest.TestReport | pytest.CollectReport

# Attributes that we set on a report. They hold plain values, so that they can cross processes.
_TRUE_STATUS = "kernelgrid_status"
_FACTS = "kernelgrid_facts"

_PHASES = 3  # setup, call and teardown


def remember_status(report: pytest.TestReport, status: Status) -> None:
    """Keep what a report means, before pytest is shown a milder outcome."""
    setattr(report, _TRUE_STATUS, status.value)


def attach_facts(report: pytest.TestReport, facts: Facts) -> None:
    if facts is not NO_FACTS:
        setattr(report, _FACTS, json.dumps(facts, default=to_plain))


def status_of(report: pytest.TestReport) -> Status:
    if hasattr(report, _TRUE_STATUS):
        return Status(getattr(report, _TRUE_STATUS))
    if report.failed:
        if str(report.longrepr).startswith(("[XPASS(strict)]", "Unexpected success")):
            return Status.XPASSED
        if report.longreprtext.startswith("Failed: Unexpected success"):
            return Status.XPASSED
        return Status.FAILED if report.when == "call" else Status.ERROR
    if report.skipped:
        return Status.XFAILED if hasattr(report, "wasxfail") else Status.SKIPPED
    return Status.PASSED


def _has_passed(report: pytest.TestReport) -> bool:
    return report.passed and not hasattr(report, _TRUE_STATUS)


def is_subtest(report: Report) -> bool:
    return hasattr(report, "context")


def combine(reports: Sequence[pytest.TestReport], output: str = "") -> Attempt:
    """One verdict from a test's setup, call, subtests and teardown."""
    own = [report for report in reports if not is_subtest(report)]
    seconds, facts = sum(report.duration for report in own), _facts_of(own)
    if len(own) == len(reports) == _PHASES and all(map(_has_passed, own)):
        return Attempt(Status.PASSED, "", "", output, seconds, facts)
    if failures := [report for report in reports if status_of(report).is_bad]:
        status = max(map(status_of, failures), key=lambda status: status.severity)
        message = "\n".join(map(failure_message, failures))
        details = "\n\n".join(shorten(report.longreprtext) for report in failures)
        return Attempt(status, message, details, output, seconds, facts)

    subtests = list(filter(is_subtest, reports))
    deciding = own + subtests if all(report.skipped for report in subtests) else own
    status, message = Status.PASSED, ""
    if skips := [report for report in deciding if report.skipped]:
        status, message = status_of(skips[0]), skip_reason(skips[0])
    elif not any(report.when == "call" for report in own):
        status, message = Status.SKIPPED, "pytest did not call the test"
    return Attempt(status, message, "", output, seconds, facts)


def _facts_of(reports: Sequence[pytest.TestReport]) -> Facts:
    """The last report has all that the test has recorded."""
    if not reports:
        return NO_FACTS
    last = reports[-1]
    facts = Facts.of({str(name): str(value) for name, value in last.user_properties})
    if hasattr(last, _FACTS):
        facts |= from_plain(Facts, json.loads(getattr(last, _FACTS)))
    return facts


def failure_message(report: Report) -> str:
    text = report.longreprtext
    marked = "\n".join(re.findall(r"^E {1,7}(.*)", text, re.MULTILINE))
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
    message = shorten(crash or marked or last_lines(text)).removeprefix("Failed: ")
    if report.when in ("setup", "teardown"):
        return f"in {report.when}: {message}"
    return f"{report.head_line}: {message}" if is_subtest(report) else message


def skip_reason(report: Report) -> str:
    reason = getattr(report, "wasxfail", "")
    if isinstance(report.longrepr, tuple):
        reason = reason or report.longrepr[2]
    return reason.removeprefix("Skipped: ").removeprefix("reason: ")


def captured(report: Report) -> str:
    """What went to stdout and stderr, each part on lines of its own."""
    parts = (text for title, text in report.sections if title.startswith("Captured std"))
    return "\n".join(parts)
