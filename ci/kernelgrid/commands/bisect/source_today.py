"""Copies the user's working tree, with its uncommitted edits."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from kernelgrid.base.files import writing
from kernelgrid.commands.bisect.checkout import pose_as
from kernelgrid.commands.bisect.workplace import Workplace, remove
from kernelgrid.environments import mirror
from kernelgrid.environments.source_tree import SourceTree

_LOGS = (".log", ".out")  # where the search's own output may be going
_LARGEST_COPY = 20_000_000  # bytes. A larger file is data, and is linked


class SourceToday:
    """It is copied once and then from that copy, so that the user can go on working."""

    def __init__(self, place: Workplace) -> None:
        self._place = place
        skipped = [place.users_root / "reports", place.users_root / ".nox", place.folder.parent]
        self._tree = SourceTree(place.users_top, [place.users_root], skipped)
        files = mirror.snapshot(self._tree, {})
        # A submodule's `.git` leads to the user's repository.
        self._names = [one for one in files if not {"..", ".git"}.intersection(Path(one).parts)]
        self.contents = {one: files[one][1] for one in self._names if not one.endswith(_LOGS)}

    def lay_out(self) -> None:
        """Each time afresh, without what was built against another release."""
        clean, top = self._place.folder / "source", self._place.top
        with writing(top):
            if not clean.exists():
                self._copy_to(clean)
            remove(top)
            shutil.copytree(clean, top, symlinks=True)

    def _copy_to(self, folder: Path) -> None:
        folder.mkdir()
        for name in (*self._names, *self._tree.links):
            source, target = self._tree.top / name, folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if name in self._tree.links:
                target.symlink_to(self._tree.links[name])
            elif os.path.getsize(source) > _LARGEST_COPY:
                target.symlink_to(source)
            else:
                shutil.copy2(source, target)
        pose_as(self._tree.top, folder)
