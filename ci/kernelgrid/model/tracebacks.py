"""Reads the frames of a traceback, as pytest, Python or faulthandler prints it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kernelgrid.base.source_files import below_site_packages
from kernelgrid.base.wording import plural
from kernelgrid.model.locations import Location

_PLACE = r"(?P<file>(?!E  )(?:[A-Z]:)?[^\s:>][^:]{0,500}):(?P<line>\d{1,9})"
# The source follows these. In pytest's long style, it comes before the place.
_HEADS = (
    re.compile(rf"{_PLACE}: in \S+$"),
    re.compile(r' {2}File "(?P<file>[^"]+)", line (?P<line>\d{1,9})'),
)
_TAIL = re.compile(rf"(?=\S.{{0,500}}\.py:){_PLACE}:(?: \w*)?$")
_RULE = re.compile(r"(?:_ ){3,}_?$")
_SOURCE_OR_ARGUMENTS = re.compile(r"[ >]|\w+ = |$")


class _Part(NamedTuple):
    location: Location | None  # None for what is no frame, such as the exception
    lines: list[str]


def frames(text: str) -> list[Location]:
    """The innermost comes first."""
    if "(most recent call first)" not in text:
        return [part.location for part in _parts(text) if part.location][::-1]
    # faulthandler lists the main thread last, so it counts if the current one is a library's.
    from_current = text[max(0, text.find("Current thread")) :]
    return [part.location for part in _parts(from_current) if part.location]


def cut(text: str, is_users: Callable[[str], bool]) -> str:
    """With one line for each series of other frames. It stays whole if no frame is the user's."""
    parts = list(_parts(text))
    if not any(part.location and is_users(part.location.file) for part in parts):
        return text

    def is_hidden(part: _Part) -> bool:
        return bool(part.location and not is_users(part.location.file))

    lines: list[str] = []
    for are_hidden, series in itertools.groupby(parts, is_hidden):
        if are_hidden:
            lines += _summary(list(series))
        else:
            lines += (line for part in series for line in part.lines)
    return "\n".join(lines)


def _summary(hidden: list[_Part]) -> Iterator[str]:
    last = hidden[-1].location
    assert last
    place = Location(below_site_packages(last.file) or last.file, last.line)
    yield f"[{plural(len(hidden), 'frame')} in libraries, to {place}]"
    yield from (line for part in hidden for line in part.lines if line.startswith("E "))


def _parts(text: str) -> Iterator[_Part]:
    location: Location | None = None  # of the frame whose source is being read
    lines: list[str] = []
    for line in text.splitlines():
        if location and line.startswith("    "):
            lines.append(line)
            continue
        head = _HEADS[0].match(line) or _HEADS[1].match(line)
        is_rule = bool(_RULE.match(line.rstrip()))
        if location or head or is_rule:
            if any(lines):
                yield _Part(location, lines)
            location, lines = head and _location(head), []
        if not is_rule:
            lines.append(line)
        if not head and (tail := _TAIL.match(line)):
            yield from _long_frame(_location(tail), lines)
            lines = []
    if lines:
        yield _Part(location, lines)


def _long_frame(location: Location, lines: list[str]) -> Iterator[_Part]:
    """What stands before its source, such as "During handling ...", is no part of it."""
    marked = next((index for index, line in enumerate(lines) if line.startswith(">")), 0)
    start = marked
    while start and _SOURCE_OR_ARGUMENTS.match(lines[start - 1]):
        start -= 1
    if start:
        yield _Part(None, lines[:start])
    yield _Part(location, lines[start:])


def _location(match: re.Match[str]) -> Location:
    return Location(match["file"], int(match["line"]))
