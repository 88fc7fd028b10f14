"""Turns the garbage collector down in our own processes, where it would find next to nothing."""

from __future__ import annotations

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def collect_rarely() -> None:
    """Modules and results live until the process ends. Never call this where tests will run."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def leave_at_exit() -> None:
    """Skip the last collection. Only for a process that runs none of the user's code."""
    atexit.register(gc.freeze)
