"""The host's folders that a container sees. Each keeps its path, so that all messages hold."""

from __future__ import annotations

import csv
import io
import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from kernelgrid.environments.container_options import mounts_at


def checkout_of(root: Path) -> list[Path]:
    """List the project, the repository around it, and the folder that a work tree's git is in."""
    try:
        answer = subprocess.run(
            ["git", "rev-parse", "--show-toplevel", "--git-common-dir"],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        tracked = subprocess.run(["git", "ls-files", "."], cwd=root, capture_output=True).stdout
    except OSError:
        return [root]
    # A repository that knows nothing of the project, such as a home directory, stays outside.
    if answer.returncode or not tracked:
        return [root]
    return [root, *(root / os.fsdecode(line) for line in answer.stdout.splitlines())]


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
