"""Adds up the comparisons of one test."""

from __future__ import annotations

import math
from collections.abc import Sequence

from kernelgrid.model.weakness import Fault
from kernelsuites.slack.pairs import Pair, changes_answer, share_used, would_pass


class Tally:
    def __init__(self) -> None:
        self._used: float | None = None  # the most, of the comparisons that passed
        self._last_failure: float | None = None  # the last comparison's share, if it failed
        self._passed: set[Fault] = set()
        self._noticed: set[Fault] = set()

    def add(self, pairs: Sequence[Pair], has_passed: bool, is_swapped: bool) -> None:
        """Count one call. `is_swapped` says that the output is its second argument."""
        pairs = [pair for pair in pairs if pair.size]
        if not pairs:
            self._last_failure = None
            return
        used = max(map(share_used, pairs))
        if has_passed:
            # The library may have rounded in its favour.
            self._used, self._last_failure = max(self._used or 0, min(used, 1)), None
            self._try_faults(pairs, is_swapped)
        else:
            self._last_failure = used if used > 1 else math.inf  # such as for a wrong dtype
            # `assert not allclose(out, zeros)` notices an output of zeros, by passing it.
            for fault in (Fault.ZEROS, Fault.SCALE):
                if used > 1 and all(would_pass(pair, fault, is_swapped) for pair in pairs):
                    self._noticed.add(fault)

    def _try_faults(self, pairs: Sequence[Pair], is_swapped: bool) -> None:
        for pair in pairs:
            for fault in set(Fault) - self._noticed:
                if changes_answer(pair, fault, is_swapped):
                    found = self._passed if would_pass(pair, fault, is_swapped) else self._noticed
                    found.add(fault)

    def add_unreadable(self, has_passed: bool) -> None:
        """Count a call that could not be measured. If it passed, it may notice any fault."""
        self._last_failure = None if has_passed else math.inf
        if has_passed:
            self.notice_every_fault()

    def notice_every_fault(self) -> None:
        """Where it cannot be told what the test would pass, it is not called weak."""
        self._noticed.update(Fault)

    def budget_used(self, test_has_passed: bool) -> float | None:
        """A comparison that failed counts only if the test failed after it."""
        if test_has_passed or self._last_failure is None:
            return self._used
        return self._last_failure if math.isfinite(self._last_failure) else None

    @property
    def faults_passed(self) -> list[Fault]:
        return [fault for fault in Fault if fault in self._passed - self._noticed]
