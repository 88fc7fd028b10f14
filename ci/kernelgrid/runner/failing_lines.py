"""Finds the user's line in a failure of which only the text is left, such as a crash."""

from __future__ import annotations

from pathlib import Path

from kernelgrid.base.source_files import in_project
from kernelgrid.base.text import printable
from kernelgrid.model.locations import Location
from kernelgrid.model.results import Attempt
from kernelgrid.model.tracebacks import frames


def located(attempt: Attempt, root: Path) -> Attempt:
    if attempt.status.is_bad:
        for frame in frames(attempt.details or attempt.output):
            if file := in_project(frame.file, root):
                return attempt.at(Location(printable(file), frame.line))
    return attempt
