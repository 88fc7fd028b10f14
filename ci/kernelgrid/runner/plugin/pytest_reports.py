"""Reads pytest's reports as one Result."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pytest

from kernelgrid.base.text import MESSAGE_CAP, clean, clip, last_lines
from kernelgrid.model.results import Result

Report = pytest.TestReport | pytest.CollectReport

# An attribute on a report: the status that it had before pytest was shown a milder one.
TRUE_STATUS = "kernelgrid_status"


def status_of(report: pytest.TestReport) -> str:
    if status := getattr(report, TRUE_STATUS, None):
        return str(status)
    if report.failed:
        if str(report.longrepr).startswith(("[XPASS(strict)]", "Unexpected success")):
            return "xpassed"
        if report.longreprtext.startswith("Failed: Unexpected success"):
            return "xpassed"
        return "failed" if report.when == "call" else "error"
    if report.skipped:
        return "xfailed" if hasattr(report, "wasxfail") else "skipped"
    return "passed"


def combine(reports: Sequence[pytest.TestReport]) -> Result:
    """One verdict from a test's setup, call, subtests and teardown."""
    own = [report for report in reports if not hasattr(report, "context")]  # not subtests
    result = Result("passed", seconds=sum(report.duration for report in own))
    if own:
        properties = own[-1].user_properties
        result.properties = {clean(str(name)): clip(str(value)) for name, value in properties}
    if len(own) == len(reports) == 3 and all(status_of(report) == "passed" for report in own):
        return result
    statuses = [status_of(report) for report in reports]
    for status in ("error", "failed", "xpassed"):
        if status in statuses:
            failures = [r for r, s in zip(reports, statuses, strict=True) if Result(s).bad]
            result.status = status
            result.message = clip("\n".join(map(failure_message, failures)), MESSAGE_CAP)
            result.details = clip("\n\n".join(report.longreprtext for report in failures))
            return result
    subtests = [report for report in reports if hasattr(report, "context")]
    deciding = own + subtests if all(report.skipped for report in subtests) else own
    if skipped := next((report for report in deciding if report.skipped), None):
        result.status, result.message = status_of(skipped), skip_reason(skipped)
    elif not any(report.when == "call" for report in own):
        result.status, result.message = "skipped", "pytest did not call the test"
    return result


def failure_message(report: Report) -> str:
    text = report.longreprtext
    marked = "\n".join(re.findall(r"^E {1,7}(.*)", text, re.MULTILINE))
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
    message = (crash or marked or last_lines(text)).removeprefix("Failed: ")
    if report.when in ("setup", "teardown"):
        message = f"in {report.when}: {message}"
    elif hasattr(report, "context"):
        message = f"{report.head_line}: {message}"
    return clip(message, MESSAGE_CAP)


def skip_reason(report: Report) -> str:
    reason = getattr(report, "wasxfail", "")
    if isinstance(report.longrepr, tuple):
        reason = reason or report.longrepr[2]
    return clip(reason.removeprefix("Skipped: ").removeprefix("reason: "), MESSAGE_CAP)


def captured(report: Report) -> str:
    """What went to stdout and stderr, each part on lines of its own."""
    parts = (text for title, text in report.sections if title.startswith("Captured std"))
    return "\n".join(parts)
