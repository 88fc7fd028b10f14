"""Keeps an environment from being rebuilt while it is in use, and lets shards use it together."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from kernelgrid.base.files import LOCK_TICK, locked, share_lock, try_lock, write_all, writing
from kernelgrid.model.shards import Shard


class EnvironmentLock:
    """A run has the environment to itself, unless it is a shard.

    The first shard prepares it, and leaves a note of what it was asked for. Other shards of that
    split, which would prepare it just so, then join in for as long as one of them is running.
    """

    def __init__(self, path: Path, shard: Shard, wanted: str) -> None:
        """`wanted` is a digest of all that tells how the environment is to be prepared."""
        self._path = path
        self._note = path.with_name(f"{path.name}@shards")
        self._gate = path.with_name(f"{path.name}@gate")  # held to read or write the note
        self._shard = shard
        self._heading = f"{wanted}/{shard.count}"
        self._fd: int | None = None
        self.is_prepared = False  # by another shard

    @contextlib.contextmanager
    def held(self, on_wait: Callable[[], object]) -> Iterator[None]:
        try:
            if not self._try():
                on_wait()
            while self._fd is None:
                time.sleep(LOCK_TICK)
                self._try()
            yield
        finally:
            if self._fd is not None:
                os.close(self._fd)
            self._fd, self.is_prepared = None, False

    def let_shards_in(self) -> None:
        """Call this once the environment is prepared."""
        if self._fd is not None and self._shard.count > 1:
            with locked(self._gate):
                self._write_note([self._heading])
                share_lock(self._fd)

    def _try(self) -> bool:
        with locked(self._gate):
            self._fd = try_lock(self._path)
            if self._fd is None:
                self._join()
            else:
                with writing(self._note):
                    self._note.unlink(missing_ok=True)
        return self._fd is not None

    def _join(self) -> None:
        try:
            note = self._note.read_text().split()
        except (OSError, ValueError):
            return
        # A shard that comes a second time is a rerun, probably after an edit that git cannot see.
        if note[:1] == [self._heading] and str(self._shard) not in note:
            self._fd = try_lock(self._path, is_shared=True)
        if self._fd is not None:
            self.is_prepared = True
            self._write_note(note)

    def _write_note(self, earlier: list[str]) -> None:
        write_all({self._note: "\n".join([*earlier, str(self._shard)])})
