"""What kernelgrid needs of the system. Running tests takes Linux; all else works anywhere."""

from __future__ import annotations

import signal
import sys

from kernelgrid.base.errors import Error

_NAMES = {"darwin": "macOS", "win32": "Windows"}


def require_linux(subject: str) -> None:
    """Call this before importing what runs tests, since that may not even import elsewhere."""
    system = sys.platform
    if system != "linux":
        way = "WSL" if system == "win32" else "a Linux container"
        raise Error(
            f"{subject} needs Linux, and this is {_NAMES.get(system, system)}. Use {way}, or the "
            "workflow (init, plan, report, diff and expect do work here)"
        )


def receive_exit_codes() -> None:
    """Undo a SIGCHLD that our starter ignores, under which every child seems to exit with 0."""
    if hasattr(signal, "SIGCHLD") and signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
