"""Writes that are all or nothing, and locks that die with their holder."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from kernelgrid.base.errors import WriteError

if sys.platform != "win32":
    import fcntl

LOCK_TICK = 0.1  # seconds between two tries at a lock


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a missing permission into a message."""
    try:
        yield
    except OSError as error:
        raise WriteError(path, error) from None


def write_all(files: Mapping[Path, Iterable[str] | bytes]) -> None:
    """Replace no file until every one has been written out in full. A text may come in pieces."""
    ours = secrets.token_hex(4)  # a process on another machine may have the same pid
    drafts = {path: path.with_name(f".{path.name}.{ours}.tmp") for path in files}
    try:
        for path, text in files.items():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(text, bytes):
                    drafts[path].write_bytes(text)
                    continue
                with drafts[path].open(
                    "w", encoding="utf-8", errors="backslashreplace", newline=""
                ) as file:
                    file.writelines([text] if isinstance(text, str) else text)
        for path, draft in drafts.items():
            with writing(path):
                draft.replace(path)
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


def try_lock(path: Path, *, is_shared: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if the lock is taken."""
    if sys.platform == "win32":  # where no run can start, so none holds a lock
        return os.open(os.devnull, os.O_RDONLY)
    with writing(path):
        fd = _open_lock(path)
        try:
            fcntl.flock(fd, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(fd)
            return None
    return fd


def share_lock(fd: int) -> None:
    """Turn a lock that is held into one that others may share."""
    fcntl.flock(fd, fcntl.LOCK_SH)


def _open_lock(path: Path) -> int:
    """Open it for writing where that is allowed: NFS grants no exclusive lock to a reader."""
    try:
        # Without O_CREAT first: Linux refuses it for another user's file under /tmp.
        return os.open(path, os.O_RDWR)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError:
        return os.open(path, os.O_RDONLY)
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o644)
    except FileExistsError:  # someone else was quicker
        return os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
    with contextlib.suppress(PermissionError):
        os.fchmod(fd, 0o644)
    return fd


@contextlib.contextmanager
def locked(
    path: Path, on_wait: Callable[[], object] | None = None, *, is_shared: bool = False
) -> Iterator[None]:
    """Hold a lock. If it is taken, call `on_wait` once, and wait for it."""
    lock = try_lock(path, is_shared=is_shared)
    if lock is None and on_wait:
        on_wait()
    while lock is None:
        time.sleep(LOCK_TICK)
        lock = try_lock(path, is_shared=is_shared)
    try:
        yield
    finally:
        os.close(lock)


def digest(*parts: object) -> str:
    """A short name that changes whenever one of `parts` does."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
