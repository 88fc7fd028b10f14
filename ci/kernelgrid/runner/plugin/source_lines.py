"""Finds where each test is defined, and the user's line at which it failed."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path

import pytest

from kernelgrid.base.source_files import in_project
from kernelgrid.base.text import printable
from kernelgrid.model.facts import Facts
from kernelgrid.model.locations import OP_ATTRIBUTE, SITE_ATTRIBUTE, Location
from kernelgrid.model.test_ids import row_name


def definitions(items: Mapping[str, pytest.Item], root: Path) -> dict[str, Facts]:
    """The location and the op of each test function. `items` are by id."""
    one_of_each = {row_name(test): item for test, item in items.items()}
    return {row: _definition(item, root) for row, item in one_of_each.items()}


def _definition(item: pytest.Item, root: Path) -> Facts:
    notes = getattr(getattr(item, "function", None), "__dict__", {})
    if SITE_ATTRIBUTE in notes:
        path, line = notes[SITE_ATTRIBUTE]
    else:
        path, index, _ = item.reportinfo()
        line = index + 1 if isinstance(index, int) else 0
    file = in_project(str(path), root)
    if not file and Path(path) != item.path:  # a library has made or wrapped the function
        file, line = in_project(str(item.path), root), 0
    location = Location(printable(file or _as_imported(item.path, root)), line)
    return Facts(location=location, op=printable(notes.get(OP_ATTRIBUTE, "")))


def _as_imported(path: Path, root: Path) -> str:
    """For a file outside the project, a name that is the same on every machine."""
    folders = [folder for folder in sys.path if folder and path.is_relative_to(folder)]
    return os.path.relpath(path, max(folders, key=len, default=root))


def failing_line(error: BaseException, root: Path) -> Location | None:
    """The innermost frame that is in the project, and that pytest would show."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        is_hidden = frame.f_locals.get("__tracebackhide__") or frame.f_globals.get("__unittest")
        if not is_hidden and (file := in_project(frame.f_code.co_filename, root)):
            return Location(printable(file), line or 0)
    return None
