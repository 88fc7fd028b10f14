"""Finds which processes have a vendor's device open, by their open files."""

from __future__ import annotations

import contextlib
import os
import re
import struct
import time
from dataclasses import astuple, dataclass, fields

from kernelgrid.base.syscalls import real

_BETWEEN_LOOKS = 0.015  # seconds. Starting a device takes far longer
# They open the device, and compute nothing on it.
_MONITORS = {"nvidia-smi", "rocm-smi", "rocminfo", "amd-smi", "neuron-ls", "neuron-monitor"}
# They have work done by processes that are not their own children.
_REMOTE_LAUNCHERS = {"docker", "podman", "nerdctl", "kubectl", "ssh", "srun", "sbatch"}


def node_pattern(nodes: str) -> re.Pattern[str]:
    """From a vendor's pattern for names under /dev."""
    folder = os.path.realpath(os.path.join(os.environ.get("KERNELGRID_SYSROOT", "/"), "dev"))
    return re.compile(f"{re.escape(folder)}/(?:{nodes})")


def has_open(pid: int | str, nodes: re.Pattern[str]) -> bool:
    """Raises OSError for a process that has ended, or is someone else's."""
    folder = f"/proc/{pid}/fd"
    for fd in real.listdir(folder):
        try:
            if nodes.fullmatch(real.readlink(f"{folder}/{fd}")):
                return True
        except FileNotFoundError:
            continue  # it has just been closed
    return False


@dataclass
class Sightings:
    """When a keeper last saw each thing, by the clock that all processes share."""

    own: float = 0.0  # its child had the device open
    descendant: float = 0.0  # a process below that had
    newcomer: float = 0.0  # such a process had, that never had before
    unseen: float = 0.0  # there was a process whose work could not be seen
    descendant_pid: float = 0.0
    unseen_pid: float = 0.0

    def has_descendant(self, since: float) -> bool:
        return self.descendant >= since or _is_alive(self.descendant_pid)

    def has_unseen(self, since: float) -> bool:
        return self.unseen >= since or _is_alive(self.unseen_pid)

    @classmethod
    def read(cls, fd: int) -> Sightings:
        data = real.pread(fd, _LAYOUT.size, 0)
        return cls(*_LAYOUT.unpack(data)) if len(data) == _LAYOUT.size else cls()


_LAYOUT = struct.Struct("d" * len(fields(Sightings)))


def open_sightings(log: str) -> int:
    """The file of the keeper whose child writes to `log`."""
    return os.open(f"{log}.sightings", os.O_RDWR | os.O_CREAT, 0o600)


class Lookout:
    """A keeper's watch over all processes below it."""

    def __init__(self, nodes: str, log: str, child: int) -> None:
        self._nodes = node_pattern(nodes)
        self._file = open_sightings(log)
        self._child = child
        self._is_ours = {os.getpid(): True}  # by pid. It never changes, as orphans fall to us
        self._holders: set[int] = set()
        self._sightings = Sightings()
        self._last_look = 0.0

    def look(self) -> None:
        now = time.monotonic()
        if now < self._last_look + _BETWEEN_LOOKS:
            return
        self._last_look = now
        for pid in self._descendants():
            try:
                self._look_at(pid, now)
            except PermissionError:  # as under sudo; but also for a moment, as a process ends
                if _is_another_users(pid):
                    self._sightings.unseen, self._sightings.unseen_pid = now, pid
            except OSError:
                continue  # it has ended
        with contextlib.suppress(OSError):  # a full disk, which others report
            os.pwrite(self._file, _LAYOUT.pack(*astuple(self._sightings)), 0)

    def _look_at(self, pid: int, now: float) -> None:
        sightings, name = self._sightings, _stat(pid)[0]
        if name in _REMOTE_LAUNCHERS:
            sightings.unseen, sightings.unseen_pid = now, pid
        if name in _MONITORS or not has_open(pid, self._nodes):
            return
        if pid == self._child:
            sightings.own = now
        # Look again, since a fork may have started a program meanwhile, which closes what it had.
        elif not self._has_inherited_it(pid) and has_open(pid, self._nodes):
            sightings.descendant, sightings.descendant_pid = now, pid
            sightings.newcomer = sightings.newcomer if pid in self._holders else now
            self._holders.add(pid)

    def _has_inherited_it(self, pid: int) -> bool:
        """A fork, such as a data loader's, has its parent's open files, and cannot use them."""
        parent = _stat(pid)[1]
        return _command(pid) == _command(parent) and has_open(parent, self._nodes)

    def _descendants(self) -> list[int]:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        self._is_ours = {pid: self._is_ours[pid] for pid in pids if pid in self._is_ours}
        return [pid for pid in pids if pid != os.getpid() and self._is_descendant(pid)]

    def _is_descendant(self, pid: int) -> bool:
        if pid not in self._is_ours:
            try:
                parent = _stat(pid)[1]
            except OSError:
                return False
            self._is_ours[pid] = parent > 0 and self._is_descendant(parent)
        return self._is_ours[pid]


def _stat(pid: int) -> tuple[str, int]:
    """A process's name, and its parent."""
    with open(f"/proc/{pid}/stat", errors="replace") as file:
        head, _, tail = file.read().rpartition(")")
    if not tail:
        raise ProcessLookupError(pid)
    return head.partition("(")[2], int(tail.split()[1])


def _command(pid: int) -> bytes:
    with open(f"/proc/{pid}/cmdline", "rb") as file:
        command = file.read()
    if not command:  # it is ending, or starting a program, and has its old files for a moment
        raise ProcessLookupError(pid)
    return command


def _is_alive(pid: float) -> bool:
    try:
        return bool(pid and real.listdir(f"/proc/{pid:.0f}/fd"))  # one that has ended has no files
    except OSError as error:
        return isinstance(error, PermissionError)


def _is_another_users(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/status", errors="replace") as file:
            return f"\nUid:\t{os.getuid()}\t{os.getuid()}\t" not in file.read()
    except OSError:
        return False
