"""Makes a folder hold the files of a source tree, and leaves alone what a build adds to it."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from kernelgrid.environments.source_tree import SourceTree, is_aside, is_binary

Snapshot = dict[str, tuple[str, str]]  # by path: a stamp that is quick to read, and a hash

LARGEST_COPY = 20_000_000  # bytes. A larger file that is not compiled is data, and is linked
_LONG_AGO = 315_619_200  # 1980, the earliest time that a wheel can hold
_TEST_FILE = re.compile(r"conftest\.py|test_.*\.py|.*_test\.py")


def snapshot(tree: SourceTree, earlier: Mapping[str, tuple[str, str]]) -> Snapshot:
    """Hash the tree's files, but for those whose stamp is as it was `earlier`."""
    files = {}
    for name in {*tree.files, *tree.inputs}:
        with contextlib.suppress(OSError):  # it is gone, or is not ours to read
            stat = os.stat(tree.top / name)
            stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            if name in earlier and earlier[name][0] == stamp:
                files[name] = earlier[name]
            elif _is_data(tree, name):
                files[name] = stamp, stamp
            else:
                files[name] = stamp, _hash(tree.top / name)
    return files


def differing(old: Snapshot, new: Snapshot) -> set[str]:
    """The files that were added, removed or edited."""
    both = old.keys() & new.keys()
    return (old.keys() ^ new.keys()) | {name for name in both if old[name][1] != new[name][1]}


def update(tree: SourceTree, copy: Path, old: Snapshot, new: Snapshot) -> None:
    """Bring a copy that was made from `old` up to `new`."""
    # An editor may put another file, with the same text, in the place of one that is linked.
    relinked = {name for name in new if _is_test(name) and old.get(name) != new[name]}
    for name in _inside(differing(old, new) | relinked):
        if name in new:
            _make_room(copy, name)
            _place(tree, name, copy / name)
        elif _is_own_file(copy, name):
            (copy / name).unlink()
    for name, target in tree.links.items():
        if not os.path.lexists(copy / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).symlink_to(target)


def add_surroundings(tree: SourceTree, copy: Path) -> None:
    """Give a copy the repository, and the tree's neighbours that the build mentions."""
    for folder in {tree.top, *tree.folders}:
        if (folder / ".git").is_dir():
            _copy_repository(folder / ".git", copy / folder.relative_to(tree.top) / ".git")
    for name in tree.mentioned - {".", "..", copy.name}:
        if os.path.exists(tree.top.parent / name):
            (copy.parent / name).symlink_to(tree.top.parent / name)


def _copy_repository(source: Path, copy: Path) -> None:
    """A build may run `git submodule update`, which must not rewire the user's repository."""
    copy.mkdir(parents=True)
    for path in source.iterdir():
        if path.name in ("objects", "lfs"):
            (copy / path.name).symlink_to(path)
        elif path.is_dir():
            _copy_repository(path, copy / path.name)
        elif path.is_file() and path.suffix != ".lock":
            shutil.copy(path, copy / path.name)


def _make_room(copy: Path, name: str) -> None:
    """Give a file real folders and an empty place, whatever the source had there before."""
    target = copy / name
    for folder in _folders_above(copy, name):
        if folder.is_symlink() or folder.is_file():  # a link may lead to the user's own files
            folder.unlink()
        folder.mkdir(exist_ok=True)
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    target.unlink(missing_ok=True)


def _is_own_file(copy: Path, name: str) -> bool:
    """Whether the copy has this file, and not merely a link to a folder that has it."""
    is_behind_a_link = any(map(os.path.islink, _folders_above(copy, name)))
    return not is_behind_a_link and os.path.lexists(copy / name) and not os.path.isdir(copy / name)


def _folders_above(copy: Path, name: str) -> list[Path]:
    """Those between the copy's top and a file, outermost first."""
    return [copy / parent for parent in reversed(Path(name).parents[:-1])]


def _place(tree: SourceTree, name: str, target: Path) -> None:
    source = tree.top / name
    if _is_data(tree, name):
        target.symlink_to(source)
    elif _is_test(name):
        # pytest checks that a test inside a package is the very file that it collected.
        try:
            target.hardlink_to(source.resolve())
        except OSError:
            target.symlink_to(source)
    else:
        shutil.copy2(source, target)
        if is_binary(name):  # a build that knows how to make it must find it out of date
            os.utime(target, (_LONG_AGO, _LONG_AGO))


def _inside(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("../")]


def _is_test(name: str) -> bool:
    is_named_so = _TEST_FILE.fullmatch(os.path.basename(name))
    return bool(is_named_so) or (name.endswith(".py") and is_aside(name))


def _is_data(tree: SourceTree, name: str) -> bool:
    return name not in tree.inputs and os.path.getsize(tree.top / name) > LARGEST_COPY


def _hash(file: Path) -> str:
    """As a wheel's RECORD spells it."""
    with file.open("rb") as stream:
        value = hashlib.file_digest(stream, "sha256").digest()
    return f"sha256={base64.urlsafe_b64encode(value).decode().rstrip('=')}"
