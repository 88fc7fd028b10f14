"""Copies the user's working tree, with its uncommitted edits."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from kernelgrid.base.files import writing
from kernelgrid.commands.bisect.checkout import pose_as
from kernelgrid.commands.bisect.workplace import LOGS, Workplace, remove
from kernelgrid.environments import mirror
from kernelgrid.environments.source_tree import SourceTree


class SourceToday:
    """The working tree is read only once, so that the user can go on editing it."""

    def __init__(self, place: Workplace) -> None:
        self._place = place
        skipped = [place.users_root / "reports", place.users_root / ".nox", place.folder.parent]
        self._tree = SourceTree(place.users_top, [place.users_root], skipped)
        files = mirror.snapshot(self._tree, {})
        # A submodule's `.git` leads to the user's repository.
        self._names = [one for one in files if not {"..", ".git"}.intersection(Path(one).parts)]
        self.contents = {one: files[one][1] for one in self._names if not one.endswith(LOGS)}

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
            elif os.path.getsize(source) > mirror.LARGEST_COPY:
                target.symlink_to(source)
            else:
                shutil.copy2(source, target)
        pose_as(self._tree.top, folder)
