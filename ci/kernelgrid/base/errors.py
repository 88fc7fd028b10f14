"""Exit codes, and the faults that end a command without a traceback."""

from __future__ import annotations

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    NOT_RUN = 3


class Error(Exception):
    """A fault whose message is all that the user needs."""

    code = Exit.NOT_RUN


class UsageError(Error):
    """A wrong argument, or a wrong line in a configuration file."""

    code = Exit.USAGE


class WriteError(Error):
    """A file could not be written."""

    def __init__(self, path: object, cause: OSError) -> None:
        super().__init__(
            f"cannot write {path}: {cause.strerror or cause}. "
            "Check the free space and the permissions there."
        )


class Interrupted(KeyboardInterrupt):
    """A signal has ended the run."""

    def __init__(self, signal: int) -> None:
        self.code = 128 + signal
