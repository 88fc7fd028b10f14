"""Finds the columns that differ only in a version."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from kernelgrid.base.wording import natural
from kernelgrid.model.column import Column

# A whole number is a version when it is joined to one of these. The 90 of sm90 is a chip.
_SOFTWARE = "v|py|python|cp|cu|cuda|rocm|sdk|torch|pytorch|triton|np|numpy|jax|gcc|clang|llvm"
# These follow every number, in this order. Nothing says how other words are ordered.
_CHANNELS = ("stable", "latest", "nightly", "main")
_NUMBER = r"\d{1,18}(?:\.(?:\d{1,18}|x))*(?:(?:a|b|rc|\.dev|\.post)\d{1,18})?"
_VERSION_IN_NAME = re.compile(
    rf"(?:(?<=[-_])(?<!sm_)|(?<![A-Za-z])(?i:{_SOFTWARE})(?=\d)|(?<![\d.])(?=\d+\.))"
    rf"(?P<version>{_NUMBER}|{'|'.join(_CHANNELS)})(?=[-_+]|$)"
)


@dataclass(frozen=True)
class Axis:
    """Columns whose names differ only in one version."""

    columns: dict[str, Column]  # by that version, the oldest first
    label: str = ""  # what the version is of, where the names hold others too


@dataclass(frozen=True)
class _Place:
    """Where a version stands in a column's name."""

    start: int
    end: int
    axis: str = ""  # its name in matrix.toml, if it is declared


def version_axes(columns: Iterable[Column]) -> list[Axis]:
    lines: dict[tuple[str, str], dict[str, Column]] = defaultdict(dict)
    labels: dict[tuple[str, str], str] = {}
    declared: set[tuple[str, str]] = set()
    for column in columns:
        places = _places(column)
        for place in places:
            before = re.sub(r"(?<=[-_])v$", "", column.name[: place.start])
            line = before, column.name[place.end :]
            lines[line][column.name[place.start : place.end]] = column
            if place.axis:
                declared.add(line)
            if len(places) > 1 and (place.axis or line not in labels):
                labels[line] = _label(place, before)
    return [
        Axis({version: found[version] for version in _in_order(list(found))}, labels.get(line, ""))
        for line, found in lines.items()
        if len(found) > 1 and (line in declared or not _are_numbered_copies(found))
    ]


def _places(column: Column) -> list[_Place]:
    """Outside the declared axes, and so in all of another tool's file, only the name can tell."""
    values = list(_declared_values(column))
    declared = [place for value in values if (place := _version_in(value, column.name))]
    guessed = [
        _Place(*match.span("version"))
        for match in _VERSION_IN_NAME.finditer(column.name)
        if not any(match.start("version") < one.end and one.start < match.end() for one in values)
    ]
    return declared + guessed


def _declared_values(column: Column) -> Iterator[_Place]:
    """Where the values of its axes stand in its name."""
    run = column.last_run
    name, places = "", {}
    for part in re.split(r"(\{[^{}]*\})", run.template):
        axis = part[1:-1] if part.startswith("{") else ""
        text = run.axes.get(axis, part)
        if axis in run.axes:
            places[axis] = _Place(len(name), len(name) + len(text), axis)
        name += text
    if name == column.name:
        yield from places.values()


def _version_in(value: _Place, name: str) -> _Place | None:
    """The 126 of cu126, for example. A value such as gfx942 has none."""
    text = name[value.start : value.end]
    if text in _CHANNELS:
        return value
    prefix = re.match(rf"(?i)(?:{_SOFTWARE})?-?(?=\d)|[a-z]+-?(?=\d+\.)", text)
    return _Place(value.start + prefix.end(), value.end, value.axis) if prefix else None


def _label(place: _Place, before: str) -> str:
    if place.axis and place.axis != "version":
        return place.axis
    word = re.search(r"([A-Za-z]+)[-_]?$", before)
    return word[1] if word else "version"


def _are_numbered_copies(columns: dict[str, Column]) -> bool:
    """Such as gpu-0 and gpu-1, which have the same packages installed."""
    runs = [column.last_run for column in columns.values()]
    if not all(map(str.isdigit, columns)):
        return False
    return all(run.versions and run.versions == runs[0].versions for run in runs)


def _in_order(versions: list[str]) -> list[str]:
    numbers = [version for version in versions if version not in _CHANNELS]
    try:
        numbers = sorted(numbers, key=Version)
    except InvalidVersion:  # such as 2.x
        numbers = sorted(numbers, key=natural)
    return numbers + [channel for channel in _CHANNELS if channel in versions]
