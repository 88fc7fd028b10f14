"""Reads another tool's <testsuite>, as far as it can be believed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from kernelgrid.base.text import clip, printable
from kernelgrid.junit.case import message_of, number, outcome_of, output_of, verdict_of
from kernelgrid.model.results import Attempt, Result, after_retry, worst
from kernelgrid.model.runs import Run
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import Status

_RERUN = Attempt(Status.FAILED, "pytest ran it again, and kept no record of why")
# What pytest writes for the test that an interrupt cut short.
_NAMELESS = Attempt(Status.MISSING, "a test without a name was cut short")


def results_of(suite: Element, run: Run, *, is_pytest: bool) -> dict[str, Result]:
    """A <testsuite> takes in the suites within it. The root of a file has only its own cases."""
    parts = list(suite.iter("testsuite")) if suite.tag == "testsuite" else [suite]
    outcomes: dict[str, Attempt] = {}
    for test, outcome in _each_outcome(suite, parts):
        if test in outcomes:
            outcome = _merge_duplicate(outcomes[test], outcome, is_pytest)
        outcomes[test] = outcome
    if log := output_of(suite):  # Bazel keeps a test's log here
        for test, outcome in outcomes.items():
            if outcome.status.is_bad and not outcome.output:
                outcomes[test] = replace(outcome, output=log)
    return {test: Result.of(outcome, run) for test, outcome in outcomes.items()}


def _each_outcome(suite: Element, parts: list[Element]) -> Iterator[tuple[str, Attempt]]:
    for part in parts:
        stand_in = "" if part is suite else part.get("name", "")
        for case in _cases(part):
            classname, name = case.get("classname") or stand_in, case.get("name")
            if not name:
                yield WHOLE_SUITE, _NAMELESS
            elif classname and classname != name:
                yield printable(f"{classname}::{name}"), outcome_of(case)
            else:
                yield printable(name), outcome_of(case)
    for fault in filter(None, map(_own_fault, parts)):
        yield WHOLE_SUITE, fault


def _cases(suite: Element) -> Iterator[Element]:
    """Its own, through whatever wraps them, but not those of the suites within it."""
    if not any(part is not suite for part in suite.iter("testsuite")):
        return suite.iter("testcase")
    return (case for child in suite if child.tag != "testsuite" for case in _cases(child))


def _merge_duplicate(first: Attempt, later: Attempt, is_pytest: bool) -> Attempt:
    """The outcome of a test that a file lists twice."""
    if is_pytest and first.status.is_good:  # pytest-rerunfailures writes each failed try as a pass
        return after_retry(_RERUN, later)
    worse = worst([first, later])
    if first.status.is_bad and later.status.is_bad:  # such as a failure, then an error in teardown
        stories = dict.fromkeys(one.details or one.message for one in (first, later))
        return replace(worse, details=clip("\n\n".join(stories)))
    return worse


def _own_fault(suite: Element) -> Attempt | None:
    verdict = verdict_of(suite)
    if verdict is not None and verdict.tag != "skipped":
        return Attempt(Status.ERROR, message_of(verdict), clip(verdict.text or ""))
    claimed = number(suite.get("failures")) + number(suite.get("errors"))
    if claimed and not any(map(_shows_a_failure, suite.iter())):
        return Attempt(Status.ERROR, f"the header counts {claimed:g} failures, but none is listed")
    return None


def _shows_a_failure(element: Element) -> bool:
    return element.tag.lower().endswith(("failure", "error")) or (
        element.tag == "testcase" and outcome_of(element).status.is_bad
    )
