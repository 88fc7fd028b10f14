"""Running tests takes Linux. Reading and planning work on any system."""

from __future__ import annotations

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
