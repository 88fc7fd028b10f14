"""A second checkout of a repository, which reads the first one's objects and never writes to it."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from kernelgrid.base.errors import Error
from kernelgrid.base.files import write_all

_SUBMODULE = "H 160000"  # as `ls-files -t --stage` lists one that is not left out as sparse
# A partial clone fetches what it lacks, and so does LFS.
_BORROWED_SETTINGS = r"^(remote\..*\.(url|promisor|partialclonefilter)|lfs\.url)$"


class GitError(Error):
    """git has refused, and the message is its own."""


def git(folder: Path, *arguments: str, may_fail: bool = False, given: str = "") -> str:
    """Return what a command of git prints; or nothing, if it fails and may."""
    quiet = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
    command = ["git", "--no-optional-locks", *quiet, *arguments]
    try:
        done = subprocess.run(command, cwd=folder, input=os.fsencode(given), capture_output=True)
    except OSError as error:
        raise GitError(f"git cannot be run: {error.strerror}") from None
    if done.returncode and not may_fail:
        raise GitError(" ".join(done.stderr.decode(errors="replace").split()))
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def check_out(source: Path, commit: str, folder: Path) -> list[str]:
    """Make `folder` hold this commit of `source`, with its submodules, and nothing else.

    Returns the paths that builds and tests had left there.
    """
    if not (folder / ".git").exists():
        _borrow(source, folder)
    listing = git(folder, "ls-files", "-z", "--others", "--directory")
    left = list(filter(None, listing.split("\0")))
    git(folder, "clean", "-ffdxq")  # first, since a link of ours may stand where a folder comes
    git(folder, "checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
    git(folder, "clean", "-ffdxq")  # a submodule that is gone
    if missing := git(folder, "ls-files", "--deleted").splitlines():
        raise GitError(f"this clone lacks the content of {missing[0]}")
    for entry in git(folder, "ls-files", "-z", "-t", "--stage").split("\0"):
        if entry.startswith(_SUBMODULE):
            description, path = entry.split("\t", 1)
            if inner := _submodule(source, path):
                inner_left = check_out(inner, description.split()[2], folder / path)
                left += [f"{path}/{name}" for name in inner_left]
    return left


def pose_as(source: Path, folder: Path) -> None:
    """Give a copy of a working tree its history, from which a build may take its version."""
    is_checkout = (source / ".git").exists()
    if is_checkout and (head := git(source, "rev-parse", "--verify", "HEAD", may_fail=True)):
        _borrow(source, folder)
        git(folder, "reset", "--quiet", head)


def _borrow(source: Path, folder: Path) -> None:
    """Make `folder` a repository that reads the objects of `source`.

    `git worktree` would write to the source, and `git clone --shared` copies a shallow one.
    """
    shared = _git_folder(source)
    # A former submodule's settings name a working tree that is gone.
    there = (source, f"--git-dir={shared}", f"--work-tree={source}")
    hashing = git(*there, "rev-parse", "--show-object-format")
    git(folder, "init", "--quiet", "--template=", f"--object-format={hashing}")
    write_all({folder / ".git/objects/info/alternates": f"{shared / 'objects'}\n"})
    if (shared / "shallow").exists():
        shutil.copy(shared / "shallow", folder / ".git")
    settings = git(*there, "config", "--local", "--get-regexp", _BORROWED_SETTINGS, may_fail=True)
    for line in settings.splitlines():
        git(folder, "config", *line.split(" ", 1))
    if git(source, "config", "--bool", "core.sparseCheckout", may_fail=True) == "true":
        patterns = source / git(source, "rev-parse", "--git-path", "info/sparse-checkout")
        write_all({folder / ".git/info/sparse-checkout": patterns.read_text()})
        git(folder, "config", "core.sparseCheckout", "true")
    # A build may take its version from the tags.
    tags = git(*there, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    git(folder, "update-ref", "--stdin", given=tags and f"{tags}\n")


def _submodule(source: Path, path: str) -> Path | None:
    """Where the user has a submodule's history. None, if they leave it empty too."""
    if (source / path / ".git").exists():
        return source / path
    if (source / path).is_dir():
        return None
    former = _git_folder(source) / "modules" / path
    if not former.is_dir():
        raise GitError(f"this clone has never fetched the submodule {path}")
    return former


def _git_folder(source: Path) -> Path:
    if (source / "objects").is_dir() and (source / "HEAD").is_file():
        return source
    return (source / git(source, "rev-parse", "--git-common-dir")).resolve()
