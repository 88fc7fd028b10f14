"""The words that other tools have for what a test did."""

from __future__ import annotations

import functools
import re

from kernelgrid.model.words import Status

_WORDS = {
    # GoogleTest, CTest and Bazel say `run` and `completed` of a test that has nothing to report.
    Status.PASSED: "run completed pass passed ok success succeeded successful",
    Status.FLAKY: "flaky flakypass",
    Status.SKIPPED: "skip skipped notrun disabled suppressed ignored filtered excluded untested",
    Status.UNSUPPORTED: "unsupported notsupported",
    Status.XFAILED: "xfail xfailed expectedfail expectedfailure",
    Status.XPASSED: "xpass xpassed unexpectedpass unexpectedsuccess",
    Status.MISSING: "missing interrupted cancelled canceled",
    Status.FAILED: "fail failed failure",
    Status.ERROR: "error errored internalerror",
    Status.TIMEOUT: "timeout timedout testtimeout",
    Status.CRASHED: (
        "crash crashed sigsegv sigabrt testabort "
        "segfault illegal numerical buserror subprocessaborted subprocesskilled"  # CTest's
    ),
}
_STATUSES = {word: status for status, words in _WORDS.items() for word in words.split()}
_BETWEEN_WORDS = re.compile(r"[\s_-]+")


@functools.lru_cache(maxsize=256)
def status_named(word: str) -> Status | None:
    """The status that `word` stands for, if it is known. "Timed out" is the same as "TIMED_OUT"."""
    return _STATUSES.get(_BETWEEN_WORDS.sub("", word).lower())
