"""Questions to git, for callers that can do without an answer."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

# For `git diff`. A repository's `ignore = all` would hide that a submodule has moved or is edited.
WITH_SUBMODULES = "--ignore-submodules=untracked"


def ask_git(folder: Path, *arguments: str) -> str:
    """What git prints. Empty if it fails, or is not installed."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout)


def commit_named(folder: Path, revision: str) -> str:
    """The hash of a revision such as HEAD~2. Empty if git knows none."""
    options = ("--verify", "--quiet", "--end-of-options")
    return ask_git(folder, "rev-parse", *options, f"{revision}^{{commit}}").strip()
