"""A cache for uv that shares what was downloaded, and keeps what was built to one step.

uv files a built wheel under its source alone, and builds inside its cache. So through one cache,
an environment would get the wheel, or the object files, that another built against its own SDK.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelgrid.base.files import write_all, writing
from kernelgrid.environments.site_packages import Installed

# The parts of uv's cache that are shared. Any that a later uv adds stay private, which is safe.
_DOWNLOADS = ("archive-v*", "wheels-v*", "interpreter-v*", "python-v*")
_INDEX_PAGES = ("simple-v*", "flat-index-v*")


class BuildCache:
    """`folder` is inside `shared`, since uv renames files from one part of a cache to another."""

    def __init__(self, shared: Path, folder: Path) -> None:
        self.folder = folder
        self._shared = shared
        self._notes = folder / "built-beside.json"
        self._earlier = set(self._wheels().values())

    @property
    def has_builds(self) -> bool:
        return bool(self._wheels())

    def open(self, *, fresh_pages: bool) -> None:
        """Link the shared parts in. With `fresh_pages`, no index's earlier answer is seen."""
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            for part in _matching(self.folder, (*_DOWNLOADS, *_INDEX_PAGES, ".lock")):
                if part.is_dir() and not part.is_symlink():
                    shutil.rmtree(part)
                else:
                    part.unlink()
            (self._shared / ".lock").touch()  # which keeps `uv cache clean` waiting
            shared = (*_DOWNLOADS, ".lock", *(() if fresh_pages else _INDEX_PAGES))
            for part in _matching(self._shared, shared):
                (self.folder / part.name).symlink_to(part)

    def close(self) -> None:
        """Hand over the parts that the shared cache lacked. Keep the rest only for its builds."""
        for part in _matching(self.folder, (*_DOWNLOADS, *_INDEX_PAGES)):
            if not part.is_symlink():
                with contextlib.suppress(OSError):  # another environment was first
                    part.rename(self._shared / part.name)
                    part.symlink_to(self._shared / part.name)
        if not self.has_builds:
            self.clear()

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            self.folder.parent.rmdir()

    def vouch_for(self, installed: Iterable[Installed], beside: str) -> bool:
        """Whether each wheel that was reused had been built beside these same packages.

        `beside` is a digest of them, which is known only once a step is resolved. It is noted
        for the wheels that are new.
        """
        try:
            notes = dict(json.loads(self._notes.read_text()))
        except (OSError, ValueError):
            notes = {}
        wheels = self._wheels()
        for package in installed:
            if wheel := wheels.get((package.name, package.version)):
                if wheel not in self._earlier:
                    notes[wheel[1]] = beside
                elif notes.get(wheel[1]) != beside:
                    return False
        if notes:
            write_all({self._notes: json.dumps(notes)})
        return True

    def _wheels(self) -> dict[tuple[str, str], tuple[int, str]]:
        """The time and path of the newest built wheel, by its package's name and version."""
        found = []
        for part in self.folder.glob("sdists-v*"):
            for folder, folders, files in os.walk(part):
                folders[:] = [name for name in folders if name != "src"]  # an unpacked source
                paths = (os.path.join(folder, name) for name in files if name.endswith(".whl"))
                found += [(os.stat(path).st_mtime_ns, path) for path in paths]
        wheels = {}
        for wheel in sorted(found):
            name, version, *_ = os.path.basename(wheel[1]).split("-")
            wheels[str(canonicalize_name(name)), version] = wheel
        return wheels


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]
