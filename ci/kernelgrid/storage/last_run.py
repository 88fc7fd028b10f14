"""reports/ENV/.last-run: the id of the run that has last stored results there.

Each call of Nox looks for it, `nox --list` too, so this imports next to nothing.
"""

from __future__ import annotations

import contextlib
from pathlib import Path

FILE_NAME = ".last-run"  # a shard's has its suffix


def was_last_run(folder: Path, run_id: str) -> bool:
    """Of any shard."""
    for path in folder.glob(f"{FILE_NAME}*"):
        with contextlib.suppress(OSError, ValueError):
            if path.read_text("utf-8") == run_id:
                return True
    return False
