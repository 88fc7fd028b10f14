"""Decides what the end of a pytest process means."""

from __future__ import annotations

import enum
import signal
from dataclasses import dataclass

from kernelgrid.protocol.events import Step, StepKind

# pytest's exit codes.
OK, TESTS_FAILED, INTERNAL_ERROR, USAGE_ERROR, NO_TESTS = 0, 1, 3, 4, 5


class Ending(enum.Enum):
    EXPECTED = enum.auto()  # the results say all that there is to say
    REFUSAL = enum.auto()  # pytest or a plugin ended the session with an error of its own
    TIMEOUT = enum.auto()
    CRASH = enum.auto()
    CRASH_AT_END = enum.auto()  # after the last test


@dataclass(frozen=True)
class Progress:
    """What a pytest process and its workers had got done, when one of them ended."""

    is_resumed: bool = False  # it was given a part of the suite
    has_collected: bool = False
    has_tests: bool = False
    has_finished_tests: bool = False
    has_broken_files: bool = False
    had_workers: bool = False
    had_fault: bool = False  # one of its processes has crashed, hung or retired
    saw_failure: bool = False  # one that pytest counts too, unlike a known one
    stopped_early: bool = False  # with tests left


def classify_exit(step: Step, code: int | None, progress: Progress, *, is_overdue: bool) -> Ending:
    """`step` is the last that the process began. `code` is None if its keeper is gone too."""
    if step.kind is StepKind.RETIRED:
        return Ending.EXPECTED
    if step.kind is StepKind.LAUNCH and code == OK:  # as for --version
        return Ending.EXPECTED
    is_at_end = step.kind in (StepKind.FINISH, StepKind.EXIT)
    if is_at_end and code == step.code:
        return Ending.EXPECTED if _is_explained(step.code, progress) else Ending.REFUSAL
    is_pytests_turn = step.kind in (StepKind.LAUNCH, StepKind.START, StepKind.FINISH)
    if is_pytests_turn and code is not None and code > 0:
        return Ending.REFUSAL
    # xdist kills the launcher of a worker that is slow to exit.
    was_given_up = step.kind is StepKind.EXIT and step.is_worker and code in (None, -signal.SIGKILL)
    if is_overdue or was_given_up:
        return Ending.TIMEOUT
    return Ending.CRASH_AT_END if is_at_end else Ending.CRASH


def _is_explained(code: int, progress: Progress) -> bool:
    """Whether the results account for pytest's exit code. A coverage floor is not in them."""
    if code == INTERNAL_ERROR:
        return progress.had_fault and (progress.has_finished_tests or progress.has_broken_files)
    if code in (OK, NO_TESTS) or progress.had_fault:
        return True
    if progress.has_broken_files and not progress.has_collected:
        return True
    if code == TESTS_FAILED:
        if progress.is_resumed:
            return True  # a floor for the whole suite says nothing of a part of it
        if progress.had_workers and progress.has_tests and not progress.has_finished_tests:
            return True  # the suite gets another try, without workers
    return progress.saw_failure or progress.stopped_early
