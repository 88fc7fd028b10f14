"""Tells the files that kernelgrid wrote from all others, which it never replaces or deletes."""

from __future__ import annotations

import os
import re
from pathlib import Path

_PEEK = 1 << 17  # more than matrix.md ever has

# What a file of ours begins with, or holds, by its ending. Every release has written these.
_MARKS = {
    ".xml": rb'\A<\?xml[^>]*>\s*<testsuites name="kernelgrid">',
    ".json": rb'\A\{\s*"format":\s*1,\s*"envs":',
    ".html": rb"(?s)\A.{,400}script-src 'sha256-.{,300}<title>Compatibility matrix</title>",
    ".svg": rb'\A<svg xmlns="http://www.w3.org/2000/svg" class="kernelgrid"',
    ".md": rb"<!-- kernelgrid -->\s*\Z|passed, but not on a device|declared, never reported",
}
_MERGED_MARK = rb'\A<\?xml[^>]*>\s*<testsuites name="kernelgrid matrix">'


def is_ours(path: Path) -> bool:
    return _has_mark(path, _MARKS[path.suffix])


def is_merged_xml(path: Path) -> bool:
    return _has_mark(path, _MERGED_MARK)


def place_for(path: Path) -> Path:
    """`path`; or, where someone else's file has that name, the one that ours has instead."""
    while os.path.lexists(path) and not is_ours(path):
        path = _stand_in(path)
    return path


def place_for_merged_xml(folder: Path) -> Path:
    path = folder / "junit.xml"
    while os.path.lexists(path) and not is_merged_xml(path):
        path = folder / "junit-merged.xml" if path.name == "junit.xml" else _stand_in(path)
    return path


def may_stand_for(path: Path, name: str) -> bool:
    """Whether `place_for` could have given this path to a file that wants `name`."""
    return bool(re.fullmatch(f"(kernelgrid-)*{re.escape(name)}", path.name))


def _stand_in(path: Path) -> Path:
    return path.with_name(f"kernelgrid-{path.name}")


def _has_mark(path: Path, mark: bytes) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            return bool(re.search(mark, file.read(_PEEK)))
    except OSError:
        return False
