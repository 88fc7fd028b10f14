"""Finds the file and the line of a <testcase>."""

from __future__ import annotations

import functools
import re
from xml.etree.ElementTree import Element

from kernelgrid.base.source_files import is_library
from kernelgrid.base.text import printable
from kernelgrid.model.locations import Location
from kernelgrid.model.results import Attempt
from kernelgrid.model.tracebacks import frames

# As GoogleTest, Go, a compiler, Catch2 and Rust give the place of a failure.
_PLACE = re.compile(
    r"(?:^[ \t]{0,8}(?:at )?|panicked at )"
    r"(?P<file>(?:/|[A-Z]:\\)[^:\n]{1,500}|[^\s:()]{1,500})"
    r"(?i:(?<=\.[ch])|(?<=\.(?:cc|cu|go|rs|mm))|(?<=\.(?:cpp|cxx|hpp|cuh|hip)))"
    r":(?P<line>\d{1,9})\b",
    re.MULTILINE,
)


def stated(element: Element, first_line: int = 1) -> Location | None:
    """By its attributes. `first_line` is the number that its tool gives a file's first line."""
    file = element.get("file")
    return _location(file, element.get("line", ""), first_line) if file else None


@functools.lru_cache(maxsize=1024)  # the cases of a function come one after another
def _location(file: str, line: str, first_line: int) -> Location:
    is_number = line.isdecimal() and len(line) < 10
    return Location(printable(file), int(line) + 1 - first_line if is_number else 0)


def of_foreign(case: Element, outcome: Attempt, *, is_pytest: bool) -> Location | None:
    """Where it failed, if that can be found; or else where it is defined."""
    if outcome.status.is_bad and (failed := _where_it_failed(case, outcome)):
        return failed
    return stated(case, first_line(is_pytest=is_pytest))


def first_line(*, is_pytest: bool) -> int:
    """The number that a tool gives a file's first line."""
    return 0 if is_pytest else 1


def _where_it_failed(case: Element, outcome: Attempt) -> Location | None:
    if own := next(filter(None, map(stated, case)), None):
        return own
    if found := frames(outcome.details):
        return next((frame for frame in found if not is_library(frame.file)), None)
    match = _PLACE.search(f"{outcome.message}\n{outcome.details}")
    return Location(match["file"], int(match["line"])) if match else None
