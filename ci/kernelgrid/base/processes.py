"""Starts, signals and adopts processes, so that none is left behind."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None)


def fork_child(main: Callable[[], NoReturn]) -> int:
    """Run `main` in a copy of this process, and return its pid."""
    pid = os.fork()
    if pid == 0:
        main()
    return pid


def die_with_parent(number: int = signal.SIGKILL) -> None:
    """Have this signal sent to the calling process when its parent ends."""
    _prctl(_PR_SET_PDEATHSIG, number)


def adopt_orphans() -> None:
    """Make descendants fall to this process, even those that left its session."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def _prctl(option: int, value: int) -> None:
    _LIBC.prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def kill(pid: int, number: int = signal.SIGKILL) -> None:
    """Signal a process (or, if negative, a group) that may have ended already."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def kill_children() -> bool:
    """Kill this process's children, without waiting. False once there is no child left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                kill(int(stat.parent.name))
    return True


def describe_exit(code: int | None) -> str:
    """How a process ended, in words. None stands for an end that nobody saw."""
    if code is None:
        return "vanished"
    if code >= 0:
        return f"exited with code {code}"
    try:
        return f"killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"killed by signal {-code}"
