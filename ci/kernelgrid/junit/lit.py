"""Reads a failure from LLVM's lit, which writes only a transcript of the test's commands."""

from __future__ import annotations

import re
import signal

from kernelgrid.base.text import MESSAGE_CAP, clip
from kernelgrid.junit.messages import reason_in
from kernelgrid.model.words import Status

# Before version 18, the script came first.
_HEADING = re.compile(
    r"\s*(?:Script:\n.*?\n)?Exit Code: (?P<code>-?\d{1,10})\n(?:Timeout: (?P<timeout>[^\n]*))?",
    re.DOTALL,
)
_FAULTS = (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)
_COMMAND, _PRINTED = "# executed command: ", "# | "
_NOT_PRINTED = re.compile(r"--$|Command Output \(|RUN: at line|[+$] |# command |error: command ")


def failure_in(transcript: str) -> tuple[Status, str] | None:
    """The status and the message, if the transcript is lit's."""
    heading = _HEADING.match(transcript)
    if not heading:
        return None
    code = int(heading["code"])
    if heading["timeout"]:
        return Status.TIMEOUT, clip(heading["timeout"], MESSAGE_CAP)
    if code == 0:
        return Status.XPASSED, "it is marked XFAIL, but passed"
    # A shell gives 128 more than the signal, and lit's own shell the negative.
    status = Status.CRASHED if code < 0 or code - 128 in _FAULTS else Status.FAILED
    lines = transcript[heading.end() :].rpartition("# RUN: at line")[2].splitlines()
    commands = [line.removeprefix(_COMMAND) for line in lines if line.startswith(_COMMAND)]
    if commands:
        printed = [line.removeprefix(_PRINTED) for line in lines if line.startswith(_PRINTED)]
    else:
        printed = [line for line in lines if not _NOT_PRINTED.match(line)]
    silent = f"exit code {code} from {commands[-1]}" if commands else f"exit code {code}"
    return status, clip(reason_in("\n".join(printed)) or silent, MESSAGE_CAP)
