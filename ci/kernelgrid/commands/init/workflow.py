"""Finds the workflow that a repository has, and shows how it differs from the current one."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from pathlib import Path

from kernelgrid.base.text import printable
from kernelgrid.commands.init.survey import text_of

_USUAL_PATH = Path(".github/workflows/matrix.yml")
_IS_OURS = re.compile(r"(?m)^[^#\n]*kernelgrid[^\n]* plan\b")


def path() -> Path:
    """A workflow that was renamed must not get a twin, which would run every job again."""
    files = sorted(_USUAL_PATH.parent.glob("*.y*ml"), key=lambda file: (file != _USUAL_PATH, file))
    return next((file for file in files if _IS_OURS.search(text_of(file))), _USUAL_PATH)


def differences(kept: Path, current: str) -> Iterator[str]:
    """Yield nothing if only line endings differ."""
    text, name = text_of(kept), kept.as_posix()
    old, new = text.splitlines(), current.splitlines()
    diff = list(difflib.unified_diff(old, new, name, "the current workflow", lineterm=""))
    if not diff:
        return
    yield f"\n{name} differs from the workflow of this version of kernelgrid:\n"
    yield from map(printable, diff)
    if _IS_OURS.search(text):
        yield "\nTo take the current one, delete yours, run init again, and redo your own changes."
    else:
        yield f"\n{name} does not run kernelgrid's plan. To get both, rename it and run init again."
