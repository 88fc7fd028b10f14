"""Keeps root in a container from leaving files that the host's user cannot change."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kernelgrid.environments.containers.mounts import outermost
from kernelgrid.hardware.locks import device_locks


@contextlib.contextmanager
def acting_for_owner(checkout: Path, folders: Iterable[Path]) -> Iterator[None]:
    """Afterwards, give root's files in `folders` to the checkout's owner.

    Under a rootless engine the checkout seems to be root's, and nothing needs doing.
    """
    owner = checkout.stat()
    if os.geteuid() != 0 or owner.st_uid == 0:
        yield
        return
    os.environ["SUDO_UID"] = str(owner.st_uid)  # with which git trusts that user's repositories
    with contextlib.suppress(OSError):
        device_locks().chmod(0o1777)  # Docker makes a missing volume for root alone
    tops = [_first_missing(folder) for folder in folders]
    try:
        yield
    finally:
        mounted = _mount_points()
        for folder in outermost(tops):
            for path in _all_in(str(folder), mounted):
                with contextlib.suppress(OSError):  # another run has just removed it
                    if os.lstat(path).st_uid == 0:
                        os.lchown(path, owner.st_uid, owner.st_gid)


def _first_missing(folder: Path) -> Path:
    """The outermost folder that the run may have to make on its way to this one."""
    while not folder.parent.exists():
        folder = folder.parent
    return folder


def _all_in(top: str, mounted: set[str]) -> Iterator[str]:
    """Yield a folder and all within it, but nothing behind a link or in another volume."""
    yield top
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if os.path.join(parent, name) not in mounted]
        paths = (os.path.join(parent, name) for name in (*folders, *files))
        yield from (path for path in paths if path not in mounted)


def _mount_points() -> set[str]:
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    escaped = (line.split()[4] for line in lines)
    return {
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), point))
        for point in escaped
    }
