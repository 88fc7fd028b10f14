"""What a report says to GitHub Actions: the step summary, and an annotation per root cause."""

from __future__ import annotations

import contextlib
import itertools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path, PurePath

from kernelgrid.base.files import writing
from kernelgrid.matrix.causes import Cause
from kernelgrid.matrix.matrix import Finding
from kernelgrid.matrix.report import Report
from kernelgrid.model.test_ids import file_of
from kernelgrid.views import markdown
from kernelgrid.views.console import write_line

_SUMMARY_LIMIT = 1 << 20  # GitHub drops a larger one
_MOST_ANNOTATIONS = 10  # of one level, in one step


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@contextlib.contextmanager
def commands_off() -> Iterator[None]:
    """The runner would obey a line such as `::error::` in what a test printed."""
    token = secrets.token_hex(16) if is_running() else ""
    if token:
        write_line(f"::stop-commands::{token}")
    try:
        yield
    finally:
        if token:
            write_line(f"::{token}::")


def summarise(report: Report, root: Path) -> None:
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with writing(Path(summary)), open(summary, "a", encoding="utf-8") as file:
            file.write(markdown.render(report, max(_SUMMARY_LIMIT - file.tell(), 0)))
    if is_running():
        for line in itertools.islice(_errors(report, root), _MOST_ANNOTATIONS):
            write_line(line)


def _errors(report: Report, root: Path) -> Iterator[str]:
    if report.problems:
        yield _command("\n".join(report.problems), title="Not every environment ran")
    for section in report.news:
        if section.is_alarm:
            level = "error" if report.regressions else "warning"
            yield _command("\n".join(section.lines[:10]), level, title=section.heading)
        elif section.is_warning:
            yield _command("\n".join(section.lines[:10]), "warning", title=section.heading)

    def is_optional(cause: Cause) -> bool:
        return all(one.column.name in report.matrix.optional for one in cause.findings)

    for cause in sorted(report.causes, key=is_optional):
        first = cause.findings[0]
        file, line = _in_checkout(first, root)
        yield _command(
            f"{first.name}\n{first.result.message}\n{cause.rerun}".strip(),
            "warning" if is_optional(cause) else "error",
            title=f"{len(cause.findings)} {cause.status}: {cause.where}"[:250],
            file=file,
            line=str(line or ""),
        )


def _in_checkout(finding: Finding, root: Path) -> tuple[str, int]:
    """The file and the line. Another tool's path may begin with where another machine built it."""
    location = finding.result.location
    parts = PurePath(location.file).parts if location else ()
    for start in range(len(parts)):
        file = str(PurePath(*parts[start:]))
        if location and not file.startswith(("/", "..")) and os.path.isfile(root / file):
            return file, location.line
    file = file_of(finding.test)
    return file if os.path.isfile(root / file) else "", 0


def _command(message: str, level: str = "error", **properties: str) -> str:
    def escape(text: str, special: str) -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in text)

    pairs = [key + "=" + escape(value, "%\r\n:,") for key, value in properties.items() if value]
    return f"::{level} {','.join(pairs)}::" + escape(message[:4000], "%\r\n")
