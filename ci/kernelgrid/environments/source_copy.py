"""One environment's copy of a source tree. It is built there, so that it shares no binary."""

from __future__ import annotations

import enum
import filecmp
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath

from pydantic import BaseModel

from kernelgrid.base.files import digest, write_all, writing
from kernelgrid.base.verbose import explain
from kernelgrid.environments import mirror
from kernelgrid.environments.mirror import Snapshot
from kernelgrid.environments.site_packages import Installed
from kernelgrid.environments.source_tree import SourceTree, is_aside, is_binary


class Work(enum.Enum):
    """What it takes for the installed packages to be those of the source."""

    NOTHING = enum.auto()
    PACKING = enum.auto()  # wheels are made again, from what is compiled already
    BUILDING = enum.auto()


class _State(BaseModel):
    """What is known of a copy whose build has finished."""

    context: str = ""
    inputs: str = ""
    copied: Snapshot = {}
    packed: Snapshot = {}  # the source as it was when the wheels were made
    is_costly: bool = False  # whether a build may compile
    packages: list[str] = []  # the top-level names that were installed without -e
    verbatim: dict[str, str] = {}  # where each file that a wheel holds unchanged is installed


class SourceCopy:
    def __init__(self, tree: SourceTree, home: Path) -> None:
        self.tree = tree
        self.home = home
        self.top = home / "tree" / (tree.top.name or "top")
        self._state_file = home / "state.json"
        try:
            self._state = _State.model_validate_json(self._state_file.read_bytes())
        except (OSError, ValueError):
            self._state = _State()
        self._files = mirror.snapshot(tree, self._state.copied)
        hashes = {name: self._files[name][1] for name in tree.inputs & set(self._files)}
        self.inputs = digest(hashes | tree.input_links)

    def place_of(self, folder: Path) -> Path:
        return self.top / folder.relative_to(self.tree.top)

    def own(self, installed: Iterable[Installed]) -> list[Installed]:
        """Those packages that were built from this copy."""
        return [one for one in installed if one.folder and one.folder.is_relative_to(self.top)]

    def work(self, context: str) -> Work:
        """`context` is a digest of all that the build depends on, apart from the source."""
        state = self._state
        changed = mirror.differing(state.packed, self._files)
        if state.context != context:
            explain(f"building {self.tree.top}, since it has no finished build for this set-up")
            return Work.BUILDING
        if state.inputs != self.inputs or (changed and not state.is_costly):
            names = sorted(changed & self.tree.inputs or changed)[:5] or ["a link to a folder"]
            explain(f"building {self.tree.top}, since this has changed: {', '.join(names)}")
            return Work.BUILDING
        return Work.PACKING if any(map(self._needs_packing, changed)) else Work.NOTHING

    def update(self, work: Work) -> None:
        """Bring the copy up to date, ready for that work."""
        with writing(self.home):
            if work is not Work.NOTHING:
                self._state_file.unlink(missing_ok=True)  # until the work is done
            if work is Work.BUILDING:
                # From nothing, since setuptools sees neither an edited header nor a new flag.
                if self.home.exists():
                    shutil.rmtree(self.home)
                self.top.mkdir(parents=True)
                self._state = _State()
                mirror.add_surroundings(self.tree, self.top)
            elif work is Work.PACKING:
                self._clear_staged_files()
            mirror.update(self.tree, self.top, self._state.copied, self._files)

    def finish(self, work: Work, context: str, installed: Iterable[Installed]) -> None:
        """Note what was built, or else carry edits of Python over to what is installed."""
        if work is Work.NOTHING:
            self._state.copied = self._files
            self._patch_installed_files()
        else:
            self._state = self._describe(context, self.own(installed))
        write_all({self._state_file: self._state.model_dump_json()})

    def _needs_packing(self, name: str) -> bool:
        state = self._state
        if name in state.verbatim:
            return name not in self._files
        if not state.packages or is_aside(name):
            return False
        return name.endswith(".py") or not set(state.packages).isdisjoint(PurePath(name).parts)

    def _clear_staged_files(self) -> None:
        """setuptools would pack a file that is gone from the source, if it is still in build/."""
        for folder in self.tree.folders:
            for path in self.place_of(folder).glob("build/lib*/**/*"):
                if path.is_file() and not is_binary(path.name):
                    path.unlink()

    def _patch_installed_files(self) -> None:
        for name, target in self._state.verbatim.items():
            source = self.tree.top / name
            with writing(Path(target)):
                if os.path.exists(target) and not filecmp.cmp(source, target, shallow=False):
                    os.unlink(target)  # it is a hard link into uv's cache
                    shutil.copy(source, target)

    def _describe(self, context: str, own: list[Installed]) -> _State:
        sources = defaultdict(list)
        for name, (_, content) in self._files.items():
            sources[content].append(name)
        state = _State(context=context, inputs=self.inputs, copied=self._files, packed=self._files)
        for package in own:
            files = {} if package.is_editable else package.files()
            state.is_costly |= package.is_editable or any(map(is_binary, files))
            state.packages += {PurePath(path).parts[0] for path in files}
            for path, content in files.items():
                found = [name for name in sources[content] if f"/{name}".endswith(f"/{path}")]
                if len(found) == 1:
                    state.verbatim[found[0]] = str(package.info.parent / path)
        state.is_costly |= self.tree.has_native_code
        return state
