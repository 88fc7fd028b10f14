"""--changed, which `plan` and `run` take: asks git what a change touches."""

from __future__ import annotations

import argparse
import os
import subprocess
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.git import WITH_SUBMODULES
from kernelgrid.base.verbose import explain
from kernelgrid.base.wording import abbreviate
from kernelgrid.config.project import DEFAULT_PATH, Project

_WRITTEN_BY_RUNS = ("reports/", ".nox/", ".hypothesis/", ".pytest_cache/")
# Without renames, a file that has moved is named in both places.
_DIFF = ("diff", "--name-only", "-z", "--no-renames", "--no-relative", "--no-ext-diff")


def add_changed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--changed", metavar="BASE", help="only what `paths` select, since this git revision"
    )


def changed_paths(args: argparse.Namespace, project: Project) -> list[str] | None:
    """From the project's root. None means that `paths` leave nothing out."""
    if args.changed is None:
        return None
    paths = _changed_since(args.changed, project.root)
    explain(f"changed since {args.changed}: {abbreviate(paths, 20) or 'nothing'}")
    settings = (args.config or project.root / DEFAULT_PATH, project.expected)
    if any(os.path.relpath(file, project.root) in paths for file in settings):
        explain("the configuration has changed, so `paths` leave nothing out")
        return None
    return paths


def _changed_since(base: str, root: Path) -> list[str]:
    """What HEAD has changed since it parted from `base`, and what is not committed yet."""
    top = Path(_git(root, "rev-parse", "--show-toplevel", problem="this needs a git checkout"))
    commit = _git(
        top,
        *("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}"),
        problem=f"git knows no commit {base!r}. Fetch it, if this clone is shallow",
    )
    fork = _git(
        top,
        *("merge-base", commit, "HEAD"),
        problem=f"{base} and HEAD have no common history. Fetch it, if this clone is shallow",
    )
    # The first two could be one command, but that would need the old files of a partial clone.
    listings = [
        _git(top, *_DIFF, WITH_SUBMODULES, fork, "HEAD", "--"),
        _git(top, *_DIFF, WITH_SUBMODULES, "HEAD", "--"),
        _git(top, "ls-files", "-z", "--others", "--exclude-standard"),
    ]
    names = filter(None, "\0".join(listings).split("\0"))
    paths = {os.path.relpath(top / name, root.resolve()) for name in names}
    return sorted(path for path in paths if not _is_written_by_runs(path))


def _is_written_by_runs(path: str) -> bool:
    return path.startswith(_WRITTEN_BY_RUNS) or "__pycache__" in path.split("/")


def _git(folder: Path, *arguments: str, problem: str = "git could not list the changes") -> str:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise UsageError(f"--changed: git cannot be run: {error.strerror}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UsageError(f"--changed: {problem}" + (f" ({said})" if said else ""))
    return os.fsdecode(done.stdout).removesuffix("\n")
