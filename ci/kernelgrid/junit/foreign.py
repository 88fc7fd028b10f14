"""Reads another tool's <testsuite>, as far as it can be believed."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from kernelgrid.base.text import clip, printable
from kernelgrid.junit.bare_passes import BarePasses
from kernelgrid.junit.case import outcome_of, output_of, verdict_of
from kernelgrid.junit.locations import first_line
from kernelgrid.junit.messages import message_of
from kernelgrid.junit.numbers import count, decimal_mark
from kernelgrid.junit.tries import result_of
from kernelgrid.model.results import Attempt, Result, worst
from kernelgrid.model.runs import Run
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import Status

# What pytest writes for the test that an interrupt cut short.
_NAMELESS = Attempt(Status.MISSING, "a test without a name was cut short")
_TIME_OF_RUN = re.compile(r"-20[0-9]{12}$")


def results_of(suite: Element, run: Run, *, is_pytest: bool) -> dict[str, Result]:
    """A <testsuite> takes in the suites within it. The root of a file has only its own cases."""
    parts = list(suite.iter("testsuite")) if suite.tag == "testsuite" else [suite]
    cases: dict[str, list[Element]] = defaultdict(list)
    for part in parts:
        stand_in = "" if part is suite else name_of(part)
        for case in _cases(part):
            cases[id_of(case, stand_in)].append(case)
    faults = [*map(_nameless_fault, cases.pop("", ())), *filter(None, map(_own_fault, parts))]
    mark = decimal_mark(element.get("time", "") for element in suite.iter())
    bare = BarePasses(run, mark, first_line(is_pytest=is_pytest))
    results = {
        test: (len(own) == 1 and bare.result_of(own[0]))
        or result_of(own, run, mark, is_pytest=is_pytest)
        for test, own in cases.items()
    }
    if faults:
        stories = dict.fromkeys(fault.details or fault.message for fault in faults)
        details = clip("\n\n".join(stories)) if len(faults) > 1 else faults[0].details
        results[WHOLE_SUITE] = Result.of(replace(worst(faults), details=details), run)
    if log := output_of(suite):  # Bazel keeps a test's log here
        for test, result in results.items():
            if result.status.is_bad and not result.output:
                results[test] = replace(result, output=log)
    return results


def name_of(suite: Element) -> str:
    """A suite's name, without the time of the run that xmlrunner puts after the class's name."""
    name = suite.get("name", "")
    stem = _TIME_OF_RUN.sub("", name)
    if stem != name and all(case.get("classname") in (stem, "") for case in _cases(suite)):
        return printable(stem)
    return printable(name)


def id_of(case: Element, stand_in: str = "") -> str:
    """A test's id; empty if it has no name. `stand_in` serves for a missing class."""
    classname, name = case.get("classname") or stand_in, case.get("name", "")
    test = f"{classname}::{name}" if name and classname not in ("", name) else name
    return sys.intern(printable(test))  # one text serves every column


def _cases(suite: Element) -> Iterator[Element]:
    """Its own, through whatever wraps them, but not those of the suites within it."""
    if not any(part is not suite for part in suite.iter("testsuite")):
        return suite.iter("testcase")
    return (case for child in suite if child.tag != "testsuite" for case in _cases(child))


def _nameless_fault(case: Element) -> Attempt:
    """GoogleTest has no name for a failure in SetUpTestSuite, but has its message."""
    outcome = outcome_of(case)
    return outcome if outcome.status.is_bad else _NAMELESS


def _own_fault(suite: Element) -> Attempt | None:
    verdict = verdict_of(suite)
    if verdict is not None and verdict.tag != "skipped":
        return Attempt(Status.ERROR, message_of(verdict), clip(verdict.text or ""))
    claimed = count(suite.get("failures", "")) + count(suite.get("errors", ""))
    if claimed and not any(map(_shows_a_failure, suite.iter())):
        return Attempt(Status.ERROR, f"the header counts {claimed} failures, but none is listed")
    return None


def _shows_a_failure(element: Element) -> bool:
    if element.tag == "testcase":
        status = outcome_of(element).status
        return status.is_bad or status is Status.FLAKY
    if element.tag == "testsuite":
        return any(part.tag in ("error", "failure") for part in element)
    return element.tag.startswith(("flaky", "rerun"))
