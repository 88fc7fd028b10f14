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

    @property
    def is_quarantine(self) -> bool:
        """Whether it accepts a pass and a failure alike."""
        return self.status is Status.FLAKY

    def explains(self, attempt: Attempt) -> bool:
        fits = attempt.status.is_failure if self.is_quarantine else attempt.status is self.status
        return fits and matches(f"*{self.message}*", attempt.message)


class KnownFailures:
    """The entries that apply to one environment."""

    def __init__(self, entries: Sequence[Known] = ()) -> None:
        # A quarantine has the first word, since no other entry would accept a pass.
        self._entries = sorted(entries, key=lambda entry: not entry.is_quarantine)
        self._patterns = Patterns(entry.test for entry in self._entries)

    def explaining(self, suite: str, test: str, attempt: Attempt) -> Known | None:
        """The entry that says that the test fails in just this way."""
        return next((entry for entry in self._naming(suite, test) if entry.explains(attempt)), None)

    def is_quarantined(self, suite: str, test: str) -> bool:
        return any(entry.is_quarantine for entry in self._naming(suite, test))

    def is_new_failure(self, suite: str, test: str, attempt: Attempt) -> bool:
        return attempt.status.is_bad and not self.explaining(suite, test, attempt)

    def apply(self, suite: str, test: str, result: Result) -> Result:
        """`xfailed` if the test failed as listed, `xpassed` if it was to fail but passed."""
        if result.status.is_good:
            entries = self._naming(suite, test)
            if entries and entries[0].is_quarantine:
                return replace(result, is_quarantined=True)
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
    if result.status is Status.FLAKY:
        message += ' It also failed, so status = "flaky" may be right.'
    return replace(result, status=Status.XPASSED, message=message, listed_status=result.status)


def _expected_failure(result: Result, entry: Known) -> Result:
    return replace(
        result,
        status=Status.XFAILED,
        message=f"flaky: {entry.reason}" if entry.is_quarantine else entry.reason,
        details=result.details or result.message,
        listed_status=result.status,
        is_quarantined=entry.is_quarantine,
    )
