"""Finds where each test is defined, and the user's line at which it failed."""

from __future__ import annotations

import functools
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
        (path, line), folder = notes[SITE_ATTRIBUTE], root
    else:
        (path, index, _), folder = item.location, item.config.rootpath
        line = index + 1 if isinstance(index, int) else 0
    file, is_same = _file_to_show(folder, path, item.path, root)
    location = Location(file, line if is_same else 0)
    return Facts(location=location, op=printable(notes.get(OP_ATTRIBUTE, "")))


@functools.cache
def _file_to_show(folder: Path, defined_in: str, collected: Path, root: Path) -> tuple[str, bool]:
    """And whether that is the file that defines the test, as seen from `folder`."""
    path = os.path.normpath(folder / defined_in)
    if file := in_project(path, root):
        return printable(file), True
    # The file is outside the project, or a library has made or wrapped the function.
    file = in_project(str(collected), root) or _as_imported(collected, root)
    return printable(file), Path(path) == collected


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
