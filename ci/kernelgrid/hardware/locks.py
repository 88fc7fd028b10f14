"""File locks that keep runs off each other's devices and cores."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from kernelgrid.base.files import try_lock, writing
from kernelgrid.model.device import Device
from kernelgrid.model.shards import Shard

# Not under TMPDIR, which every CI job sets to a folder of its own.
DEVICE_LOCKS = "/tmp/kernelgrid-locks"


def machine_cores() -> int:
    return len(os.sched_getaffinity(0))


def core_locks(folder: Path, shard: Shard, count: int) -> list[Path]:
    """A lock for each core that this process may use, and more if `count` asks for more.

    `folder` may be shared by several machines. Shards never wait for each other's cores, since
    whoever starts them together wants them to run together.
    """
    cores = sorted(os.sched_getaffinity(0))
    names = [*map(str, cores), *(f"extra-{n}" for n in range(count - len(cores)))]
    return [folder / f"cores-{_this_machine()}{shard.suffix}" / name for name in names]


def _this_machine() -> str:
    """The same in every container of a machine, which its host name is not."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    except OSError:
        return os.uname().nodename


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
