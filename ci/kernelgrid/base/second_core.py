"""Makes a long text in a forked process, while this one does other work."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NoReturn

_PIECE = 1 << 18  # characters


@contextlib.contextmanager
def made_meanwhile(text: Iterable[str], folder: Path) -> Iterator[Iterable[str]]:
    """Yield `text`, which a child process meanwhile writes to a nameless file in `folder`.

    Making the text must have no side effects, since they would stay in the child. If the child
    cannot start or finish, this process makes the text when it is read, and so raises any error.
    """
    with contextlib.ExitStack() as stack:
        if can_fork():
            # Early releases of Python 3.12 refuse to fork at exit, which is when Nox reports.
            with contextlib.suppress(OSError, RuntimeError):
                folder.mkdir(parents=True, exist_ok=True)
                file = stack.enter_context(
                    tempfile.TemporaryFile(
                        "w+", encoding="utf-8", errors="surrogatepass", newline="", dir=folder
                    )
                )
                maker = _Maker(text, file)
                stack.callback(maker.stop)
                text = maker.text()
        yield text


def can_fork() -> bool:
    """A fork is safe only on Linux and without threads, and pays only with a second core."""
    if sys.platform != "linux":
        return False
    return threading.active_count() == 1 and len(os.sched_getaffinity(0)) > 1


class _Maker:
    def __init__(self, text: Iterable[str], file: IO[str]) -> None:
        self._text, self._file, self._parent = text, file, os.getpid()
        self._pid = os.fork()
        if not self._pid:
            self._make()

    def _make(self) -> NoReturn:
        """In the child, which runs none of its parent's clean-up, and prints nothing."""
        code = 1
        try:
            gc.disable()  # a collection would copy every page of the parent
            for piece in self._text:
                if os.getppid() != self._parent:
                    raise ProcessLookupError("the parent has been killed")
                self._file.write(piece)
            self._file.flush()
            code = 0
        finally:
            os._exit(code)

    def text(self) -> Iterator[str]:
        if self._wait():
            self._file.seek(0)
            yield from iter(functools.partial(self._file.read, _PIECE), "")
        else:
            yield from self._text

    def stop(self) -> None:
        if self._pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            self._wait()

    def _wait(self) -> bool:
        """Whether it has made the whole text."""
        try:
            _, status = os.waitpid(self._pid, 0)
        except ChildProcessError:  # whoever started us ignores SIGCHLD, so nobody is told
            status = 1
        self._pid = 0
        return status == 0
