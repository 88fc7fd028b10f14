"""How a known failure changes a result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kernelgrid.model.results import Attempt, Result
from kernelgrid.model.test_ids import Patterns, full_name, matches
from kernelgrid.model.words import Status


@dataclass(frozen=True)
class Known:
    """An entry of expected.toml that applies to the environment at hand."""

    test: str
    status: Status
    reason: str
    message: str = "*"


class KnownFailures:
    """The entries that apply to one environment."""

    def __init__(self, entries: Sequence[Known] = ()) -> None:
        self._entries = entries
        self._patterns = Patterns(entry.test for entry in entries)

    def explaining(self, suite: str, test: str, attempt: Attempt) -> Known | None:
        """The entry that says that the test fails in just this way."""
        for entry in self._naming(suite, test):
            if attempt.status is entry.status and matches(f"*{entry.message}*", attempt.message):
                return entry
        return None

    def is_new_failure(self, suite: str, test: str, attempt: Attempt) -> bool:
        return attempt.status.is_bad and not self.explaining(suite, test, attempt)

    def apply(self, suite: str, test: str, result: Result) -> Result:
        """`xfailed` if the test failed as listed, `xpassed` if it is listed but passed."""
        if result.status.is_good:
            entries = self._naming(suite, test)
            return _unexpected_pass(result, entries[0]) if entries else result
        entry = self.explaining(suite, test, result)
        return _expected_failure(result, entry) if entry else result

    def _naming(self, suite: str, test: str) -> list[Known]:
        return [self._entries[index] for index in self._patterns.fitting(full_name(suite, test))]


def _unexpected_pass(result: Result, entry: Known) -> Result:
    message = (
        f"passed, but is listed as a known failure ({entry.reason}). "
        f"Remove or narrow the entry {entry.test!r} in expected.toml."
    )
    return replace(result, status=Status.XPASSED, message=message, listed_status=result.status)


def _expected_failure(result: Result, entry: Known) -> Result:
    return replace(
        result,
        status=Status.XFAILED,
        message=entry.reason,
        details=result.details or result.message,
        listed_status=result.status,
    )
