"""Finds the columns that differ only in a version."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from packaging.version import InvalidVersion, Version

from kernelgrid.base.wording import natural
from kernelgrid.model.column import Column

# A number that stands as a word, or one with a dot. The 90 of sm90 is neither.
_VERSION_IN_NAME = re.compile(
    r"(?:(?<=[-_])v?|(?<![\d.])(?=\d+\.))"
    r"(?P<version>\d{1,18}(?:\.(?:\d{1,18}|x))*(?:(?:a|b|rc|\.dev|\.post)\d{1,18})?)(?=[-_]|$)"
)

_Axis = tuple[str, str]  # what comes before the version in a column's name, and after it


def version_axes(columns: Iterable[Column]) -> list[list[Column]]:
    """Each axis has its oldest version first."""
    axes: dict[_Axis, dict[str, Column]] = defaultdict(dict)
    for column in columns:
        for axis, version in _declared(column) or _guessed(column):
            axes[axis][version] = column
    return [
        [axis[version] for version in _in_order(list(axis))]
        for axis in axes.values()
        if len(axis) > 1 and not _are_numbered_copies(axis)
    ]


def _declared(column: Column) -> list[tuple[_Axis, str]]:
    run = column.last_run
    found = []
    for name, version in run.axes.items():
        others = {f"{{{other}}}": value for other, value in run.axes.items() if other != name}
        template = run.template
        for hole, value in others.items():
            template = template.replace(hole, value)
        before, _, after = template.partition(f"{{{name}}}")
        if re.match(r"v?\d", version):  # nothing says whether "stable" precedes "nightly"
            found.append(((re.sub(r"(?<=[-_])v$", "", before), after), version.removeprefix("v")))
    return found


def _guessed(column: Column) -> Iterator[tuple[_Axis, str]]:
    """For other tools' files and for tables without `versions`, only the name can tell."""
    for match in _VERSION_IN_NAME.finditer(column.name):
        yield (column.name[: match.start()], column.name[match.end() :]), match["version"]


def _are_numbered_copies(axis: dict[str, Column]) -> bool:
    """Such as gpu-0 and gpu-1, which have the same packages installed."""
    runs = [column.last_run for column in axis.values()]
    if any(run.axes for run in runs) or not all(map(str.isdigit, axis)):
        return False
    return all(run.versions and run.versions == runs[0].versions for run in runs)


def _in_order(versions: list[str]) -> list[str]:
    try:
        return sorted(versions, key=Version)
    except InvalidVersion:  # such as 2.x
        return sorted(versions, key=natural)
