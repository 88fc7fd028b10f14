"""File locks that keep runs off each other's devices and cores."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from kernelgrid.base.files import try_lock, writing
from kernelgrid.model.device import Device

# Not under TMPDIR, which every CI job sets to a folder of its own.
DEVICE_LOCKS = "/tmp/kernelgrid-locks"


def machine_cores() -> int:
    return len(os.sched_getaffinity(0))


def is_busy(device: Device) -> bool:
    locks = lock_all([device_locks() / name for name in device.locks])
    unlock(locks)
    return not locks


def device_locks() -> Path:
    folder = Path(os.environ.get("KERNELGRID_LOCK_DIR") or DEVICE_LOCKS)
    with writing(folder), contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)  # every user of the machine shares its devices
    return folder


def lock_all(paths: list[Path]) -> list[int]:
    """All of these locks, or none."""
    locks: list[int] = []
    for path in paths:
        fd = try_lock(path)
        if fd is None:
            unlock(locks)
            return []
        locks.append(fd)
    return locks


def unlock(locks: list[int]) -> None:
    for fd in locks:
        os.close(fd)
