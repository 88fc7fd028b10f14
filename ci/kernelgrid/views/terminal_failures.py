"""Failures in a terminal, by cause: one example, the cases that share it, and one command."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import PurePath

from rich.text import Text

from kernelgrid.base.source_files import below_site_packages, is_library
from kernelgrid.base.wording import at_most, plural
from kernelgrid.matrix.causes import Cause
from kernelgrid.matrix.matrix import Finding
from kernelgrid.matrix.reasons import reason_of
from kernelgrid.matrix.report import Report
from kernelgrid.model import tracebacks
from kernelgrid.model.results import Result
from kernelgrid.views.console import show

_MOST_IN_FULL = 3  # up to this many causes come with traceback and output
_MOST_CAUSES = 50
_MOST_APART, _EXAMPLES = 10, 3  # a cause with more than 10 cases names only a few
_MOST_LINES = 8  # of a message
# pytest ends each failure of `kernel_test` with this, and the hidden frames are only ours.
_NO_FRAMES = re.compile(r"\n+All traceback entries are hidden\..*")


def show_failures(report: Report) -> None:
    """After a run, only its own."""
    run = report.matrix.run
    causes = []
    for cause in report.causes:
        if findings := [one for one in cause.findings if not run or one.result.run.id == run]:
            causes.append(replace(cause, findings=findings))
    for cause in causes[:_MOST_CAUSES]:
        _show_cause(cause, in_full=len(causes) <= _MOST_IN_FULL)
    if len(causes) > _MOST_CAUSES:
        show(f"and {len(causes) - _MOST_CAUSES} more causes, which the page lists\n")
    if earlier := len(report.matrix.failures) - sum(len(cause.findings) for cause in causes):
        show(f"`kernelgrid report` also shows {plural(earlier, 'bad result')} of earlier runs.\n")


def _show_cause(cause: Cause, *, in_full: bool) -> None:
    first, *others = cause.findings
    heading = f"{len(cause.findings)} x {cause.where}" if others else _place(first)
    show(Text.assemble((cause.status.upper(), "bold red"), f" {heading}"))
    if others:
        show(f"in {_place(first)}", indent=4)
    if first.result.location:
        show(Text(f"at {first.result.location}", "dim"), indent=4, wrap=False)
    show(_story(first.result) if in_full else _excerpt(first.result.message), indent=4)
    most = len(others) if len(others) < _MOST_APART else _EXAMPLES
    for line in at_most([_likewise(one, first) for one in others], most):
        show(line, indent=4)
    if cause.rerun:
        show(f"rerun: {cause.rerun}", indent=4, wrap=False)
    if cause.rerun_note:
        show(Text(f"(this {cause.rerun_note})", "dim"), indent=4)
    show("")


def _likewise(finding: Finding, first: Finding) -> str:
    """With its own reason, if that has other numbers."""
    reason = reason_of(finding.result.message)
    own = "" if reason == reason_of(first.result.message) else f": {reason}"
    return f"also in {_place(finding)}{own}"


def _story(result: Result) -> str:
    first_line = result.message.partition("\n")[0]
    message = "" if first_line in result.details else result.message
    parts = dict.fromkeys([message, _NO_FRAMES.sub("", result.details), result.output.rstrip()])
    # The user's own package may be installed too. Its source is where the failure was found.
    folders = PurePath(result.location.file).parts[:2] if result.location else ()

    def is_users(file: str) -> bool:
        return not is_library(file) or below_site_packages(file).partition("/")[0] in folders

    return "\n\n".join(tracebacks.cut(part, is_users) for part in parts if part)


def _excerpt(message: str) -> str:
    """The first lines, and the last: there a compiler or GoogleTest gives the reason."""
    lines = message.rstrip().splitlines()
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES - 2], "...", lines[-1]]
    return "\n".join(lines)


def _place(finding: Finding) -> str:
    place = f"{finding.column.name} {finding.name}"
    return f"{place} (outdated)" if finding.result.is_outdated else place
