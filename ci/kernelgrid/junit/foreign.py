"""Other people's <testsuite>, as far as it can be believed."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from kernelgrid.base.text import clean, clip
from kernelgrid.junit.case import message_of, number, output_of, result_of, verdict_of
from kernelgrid.model.results import WHOLE_SUITE, Result

_RERUN = Result("failed", "pytest ran it again, and kept no record of why")
_shared = functools.cache(clean)  # so that all columns hold one string for a test's id


def tests_of(suite: Element, *, nested: bool, is_pytest: bool) -> dict[str, Result]:
    """`nested` takes in the suites within it."""
    tests: dict[str, Result] = {}
    parts = list(suite.iter("testsuite")) if nested else [suite]
    for part in parts:
        stand_in = "" if part is suite else part.get("name", "")
        for case in _cases(part):
            said = case.attrib
            classname, name = said.get("classname") or stand_in, said.get("name")
            if name:
                test = _shared(f"{classname}::{name}" if classname and classname != name else name)
                is_plain = not (len(case) or "status" in said or "result" in said)
                result = _plain_pass(said.get("time")) if is_plain else result_of(case)
            else:  # what pytest writes for the test that an interrupt cut short
                test, result = WHOLE_SUITE, Result("missing", "a test without a name was cut short")
            tests[test] = _again(tests[test], result, is_pytest) if test in tests else result
    for part in parts:
        if fault := _own_fault(part):
            tests[WHOLE_SUITE] = _again(tests.get(WHOLE_SUITE, fault), fault, is_pytest)
    if log := output_of(suite):  # Bazel keeps a test's log here
        tests |= {t: replace(r, output=log) for t, r in tests.items() if r.bad and not r.output}
    return tests


@functools.lru_cache(1 << 14)  # most results are these, and the same few durations come again
def _plain_pass(time: str | None) -> Result:
    return Result("passed", seconds=number(time))


def _cases(suite: Element) -> Iterator[Element]:
    """Its own, through whatever wraps them, but not those of the suites within it."""
    if not any(part is not suite for part in suite.iter("testsuite")):
        return suite.iter("testcase")
    return (case for child in suite if child.tag != "testsuite" for case in _cases(child))


def _again(first: Result, later: Result, is_pytest: bool) -> Result:
    """One id twice."""
    if is_pytest and first.good:  # pytest-rerunfailures writes each failed try as a pass
        return _RERUN.then(later) if later.good or later.bad else replace(_RERUN)
    worse = max(first, later, key=lambda result: result.severity)
    if first.bad and later.bad:  # such as a failure, and then an error in teardown
        stories = dict.fromkeys(result.details or result.message for result in (first, later))
        return replace(worse, details=clip("\n\n".join(stories)))
    return worse


def _own_fault(suite: Element) -> Result | None:
    if (verdict := verdict_of(suite)) is not None and verdict.tag != "skipped":
        return Result("error", message_of(verdict), clip(verdict.text or ""))
    claimed = number(suite.get("failures")) + number(suite.get("errors"))
    if claimed and not any(map(_shows_a_failure, suite.iter())):
        return Result("error", f"the header counts {claimed:g} failures, but none is listed")
    return None


def _shows_a_failure(element: Element) -> bool:
    return element.tag.lower().endswith(("failure", "error")) or (
        element.tag == "testcase" and result_of(element).bad
    )
