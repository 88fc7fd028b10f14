"""Reads the commonest <testcase> quickly: one that tells only of its time and its place."""

from __future__ import annotations

import functools
from xml.etree.ElementTree import Element

from kernelgrid.junit.locations import stated
from kernelgrid.junit.numbers import seconds
from kernelgrid.model.facts import NO_FACTS, Facts
from kernelgrid.model.locations import Location
from kernelgrid.model.results import Result
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Status


class BarePasses:
    """Of one suite. Those that agree in time and place share one Result, which never changes."""

    def __init__(self, run: Run, decimal_mark: str = "", first_line: int = 1) -> None:
        self._run, self._mark, self._first_line = run, decimal_mark, first_line
        self._known: dict[tuple[str | None, ...], Result] = {}

    def result_of(self, case: Element) -> Result | None:
        """None if the case says any more."""
        if len(case) or case.get("status") or case.get("result"):
            return None
        key = case.get("time"), case.get("file"), case.get("line")
        result = self._known.get(key)
        if result is None:
            time = seconds(case.get("time", ""), self._mark)
            facts = only_at(stated(case, self._first_line))
            result = self._known[key] = Result(Status.PASSED, "", "", "", time, facts, self._run)
        return result


@functools.lru_cache(maxsize=1024)
def only_at(location: Location | None) -> Facts:
    """Most results have no other fact, and so can share this."""
    return Facts(location=location) if location else NO_FACTS
