"""The words for what a test did, what became of an environment, and where its kernels ran."""

from __future__ import annotations

from enum import Enum


class Word(str, Enum):
    """A member is also the text that files and views have for it."""

    def __str__(self) -> str:
        return str(self.value)


class Status(Word):
    """What a test did. The worst comes first."""

    CRASHED = "crashed"
    TIMEOUT = "timeout"
    ERROR = "error"
    FAILED = "failed"
    XPASSED = "xpassed"
    MISSING = "missing"
    FLAKY = "flaky"
    PASSED = "passed"
    XFAILED = "xfailed"
    SKIPPED = "skipped"
    UNSUPPORTED = "unsupported"

    @property
    def is_good(self) -> bool:
        return self in _GOOD

    @property
    def is_bad(self) -> bool:
        return self in _BAD

    @property
    def is_failure(self) -> bool:
        """Whether the test ran and went wrong."""
        return self in _FAILURES

    @property
    def has_run(self) -> bool:
        """Whether the test got as far as passing or failing."""
        return self not in _NOT_RUN

    @property
    def severity(self) -> int:
        return _SEVERITIES[self]


_GOOD = {Status.PASSED, Status.FLAKY}
_FAILURES = {Status.CRASHED, Status.TIMEOUT, Status.ERROR, Status.FAILED}
_BAD = {*_FAILURES, Status.XPASSED, Status.MISSING}
_NOT_RUN = {Status.SKIPPED, Status.UNSUPPORTED, Status.MISSING}
_SEVERITIES = {status: rank for rank, status in enumerate(reversed(Status))}


class State(Word):
    """What became of an environment's run."""

    RAN = "ran"
    NO_DEVICE = "no-device"
    INSTALL_FAILED = "install-failed"
    MISMATCH = "mismatch"
    INTERRUPTED = "interrupted"
    ABSENT = "absent"
    NOT_SELECTED = "not-selected"

    @property
    def words(self) -> str:
        """As the views show it."""
        return "not selected" if self is State.NOT_SELECTED else self.value

    @property
    def has_started(self) -> bool:
        """Whether nothing stood in the way of the suites."""
        return self in (State.RAN, State.INTERRUPTED)


class Evidence(Word):
    """Where a kernel ran."""

    DEVICE = "device"
    SIMULATOR = "simulator"
    COMPILE_ONLY = "compile-only"
    HOST = "host"
    UNVERIFIED = "unverified"


class Proof(Word):
    """How it is known that a test used the device. The strongest comes first."""

    LAUNCH = "launch"
    MEMORY = "memory"
    PROCESS = "process"


class CannotRun(Exception):
    """An environment cannot run. Its column shows the state and the reason."""

    def __init__(self, state: State, reason: str) -> None:
        super().__init__(reason)
        self.state = state
        self.reason = reason
