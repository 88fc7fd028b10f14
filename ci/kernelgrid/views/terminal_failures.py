"""Failures in a terminal, by cause: the fewer there are, the more is said of each."""

from __future__ import annotations

from dataclasses import replace

from rich.text import Text

from kernelgrid.base.wording import at_most
from kernelgrid.matrix.causes import Cause
from kernelgrid.matrix.matrix import Finding
from kernelgrid.matrix.report import Report
from kernelgrid.model.words import Status
from kernelgrid.views.console import show

_MOST_IN_FULL = 3  # up to this many failures come with traceback and output
_MOST_APART = 10  # up to this many come each with its own message
_MOST_CAUSES, _MOST_COMMANDS = 50, 500
_MOST_LINES = 8  # of a message


def show_failures(report: Report) -> None:
    run = report.matrix.run
    causes = []
    for cause in report.causes:
        if findings := [one for one in cause.findings if not run or one.result.run.id == run]:
            causes.append(replace(cause, findings=findings))
    count = sum(len(cause.findings) for cause in causes if cause.status is not Status.MISSING)
    commands_left = _MOST_COMMANDS
    for cause in causes[:_MOST_CAUSES]:
        findings = cause.findings
        if count <= _MOST_APART and (cause.status is not Status.MISSING or len(findings) == 1):
            if cause.errors:
                _show_heading(cause)
            for finding in findings:
                _show_failure(finding, in_full=count <= _MOST_IN_FULL)
            continue
        _show_heading(cause)
        show("\n".join(_excerpt(findings[0].result.message)), indent=4)
        if cause.status is not Status.MISSING:  # those share one cause, and there can be thousands
            lines = [f"rerun: {f.rerun}" if f.rerun else _place(f) for f in findings]
            show("\n".join(at_most(lines, max(3, commands_left))), indent=4, wrap=False)
            commands_left -= len(lines)
        show("")
    if len(causes) > _MOST_CAUSES:
        show(f"and {len(causes) - _MOST_CAUSES} more causes, which the page lists\n")


def _show_heading(cause: Cause) -> None:
    count = len(cause.findings)
    show(Text.assemble((cause.status.upper(), "bold red"), f" {count} x {cause.where}"))


def _show_failure(finding: Finding, *, in_full: bool) -> None:
    result = finding.result
    show(Text.assemble((result.status.upper(), "bold red"), f" {_place(finding)}"))
    lines = _excerpt(result.message)
    if in_full:
        story = result.details if lines and lines[0] in result.details else result.message
        parts = dict.fromkeys([story, result.details, result.output.rstrip()])
        lines = "\n\n".join(filter(None, parts)).splitlines()
    show("\n".join(lines), indent=4)
    show(f"rerun: {finding.rerun}\n" if finding.rerun else "", indent=4, wrap=False)


def _excerpt(message: str) -> list[str]:
    """The first lines, and the last: there a compiler or GoogleTest gives the reason."""
    lines = message.rstrip().splitlines()
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 2], "...", lines[-1]]


def _place(finding: Finding) -> str:
    place = f"{finding.column.name} {finding.name}"
    return f"{place} (outdated)" if finding.result.is_outdated else place
