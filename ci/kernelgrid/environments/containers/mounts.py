"""The host's folders that a container sees. Each keeps its path, so that all messages hold."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from kernelgrid.base.git import ask_git
from kernelgrid.environments.container_options import mounts_at


def checkout_of(root: Path) -> list[Path]:
    """List the project, the repository around it, and the folder that a work tree's git is in."""
    # A repository that knows nothing of the project, such as a home directory, stays outside.
    if not ask_git(root, "ls-files", "."):
        return [root]
    places = ask_git(root, "rev-parse", "--show-toplevel", "--git-common-dir")
    return [root, *(root / place for place in places.splitlines())]


def outermost(paths: Iterable[Path]) -> list[Path]:
    """List the fewest paths that hold all those that exist, and what their links lead to."""
    there = [path for path in paths if path.exists()]
    places = {place for path in there for place in (Path(os.path.abspath(path)), path.resolve())}
    return sorted(place for place in places if places.isdisjoint(place.parents))


def mount_options(
    writable: Iterable[Path], readable: Iterable[Path], users_options: Sequence[str]
) -> list[str]:
    written = outermost(writable)
    read = [path for path in outermost(readable) if not any(map(path.is_relative_to, written))]
    return [
        _mount(path, *([] if path in written else ["readonly"]))
        for path in (*written, *read)
        if not mounts_at(str(path), users_options)
    ]


def _mount(path: Path, *flags: str) -> str:
    """Unlike --volume, --mount takes a path with a colon. Its fields are a row of CSV."""
    row = io.StringIO()
    fields = ["type=bind", f"source={path}", f"target={path}", *flags]
    csv.writer(row, lineterminator="").writerow(fields)
    return f"--mount={row.getvalue()}"
