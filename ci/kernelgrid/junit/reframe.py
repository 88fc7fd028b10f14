"""Joins the rounds of a ReFrame session, each of which is a <testsuite> of its own."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element

from kernelgrid.junit import foreign
from kernelgrid.model.results import Attempt, Result, after_retry, worst
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Status

_FIRST_ROUND = "ReFrame run 0"
_NOT_STARTED = Attempt(Status.SKIPPED, "ReFrame never started it, as when a dependency has failed")


def is_round(suite: Element) -> bool:
    return suite.get("package") == "reframe" and suite.get("name", "").startswith("ReFrame run ")


def sessions(rounds: Iterable[Element]) -> list[list[Element]]:
    """The rounds of each session. A file that was merged from several has several."""
    found: list[list[Element]] = []
    for suite in rounds:
        if not found or suite.get("name") == _FIRST_ROUND:
            found.append([])
        found[-1].append(suite)
    return found


def results_of(rounds: list[Element], run: Run) -> dict[str, Result]:
    tries: dict[str, list[Attempt]] = defaultdict(list)
    for suite in rounds:
        unstarted = _unstarted(suite)
        for test, result in foreign.results_of(suite, run, is_pytest=False).items():
            is_unstarted = test in unstarted and result.status.is_good
            tries[test].append(_NOT_STARTED if is_unstarted else result.outcome)
    join = worst if _repeats_passes(tries) else functools.partial(functools.reduce, after_retry)
    return {test: Result.of(join(attempts), run, attempts) for test, attempts in tries.items()}


def _unstarted(suite: Element) -> set[str]:
    """ReFrame writes whatever did not fail as a pass. Only the time tells that it never ran."""
    return {foreign.id_of(case) for case in suite.iter("testcase") if case.get("time") == "0"}


def _repeats_passes(tries: Mapping[str, list[Attempt]]) -> bool:
    """Whether these are --reruns, in which every failure counts, and not --max-retries."""
    return any(one.status.is_good for attempts in tries.values() for one in attempts[:-1])
