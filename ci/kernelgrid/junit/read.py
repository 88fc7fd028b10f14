"""JUnit XML to columns: ours whole, and other people's as far as it can be believed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from kernelgrid.junit import COLUMN_FIELDS, PREFIX, STATE_SUITE
from kernelgrid.junit.parse import NotJUnit, parse
from kernelgrid.results import BAD, FORMAT, NEITHER, WHOLE_SUITE, Column, Result
from kernelgrid.text import MESSAGE_CAP, clean, clip, last_lines

_ELEMENTS = {"error": "error", "failure": "failed", "skipped": "skipped"}  # worst first
_NOT_RUN = ("notrun", "disabled", "skipped", "suppressed")


def read(path: Path, name: str) -> list[Column]:
    """One column for each suite in the file. Other people's suites go by `name`."""
    root, damage = parse(path)
    columns = []
    for element in [root] if root.tag == "testsuite" else [*root.findall("testsuite"), root]:
        properties = _properties(element)
        if f"{PREFIX}format" in properties:
            columns.append(_our_suite(element, properties))
        elif tests := _foreign_tests(
            element, nested=element is not root or root.tag == "testsuite"
        ):
            columns.append(Column(name, suites={clean(element.get("name") or "tests"): tests}))
    if not columns and not damage:
        damage = f"{path.name} holds no test"
    if damage:
        columns = columns or [Column(name)]
        suites = columns[-1].suites
        suites.setdefault(next(iter(suites), "tests"), {})[WHOLE_SUITE] = Result("error", damage)
    return columns


def read_foreign(path: Path) -> Iterator[tuple[str, Result]]:
    """The results of a file that a command wrote."""
    try:
        for column in read(path, ""):
            for _, test, result in column.results():
                yield (path.name if test == WHOLE_SUITE else test), result
    except NotJUnit as why:
        yield path.name, Result("error", f"{path} is not JUnit XML: {why}")


def _our_suite(element: Element, properties: dict[str, str]) -> Column:
    ours = {k.removeprefix(PREFIX): v for k, v in properties.items() if k.startswith(PREFIX)}
    if ours["format"] != str(FORMAT):
        raise NotJUnit(f"it has format {ours['format']}, which needs a newer kernelgrid")
    column = Column(ours.get("env", "unnamed"), sdk=ours.get("sdk", "").split())
    vars(column).update({field: ours[field] for field in COLUMN_FIELDS if field in ours})
    column.versions = {k[8:]: v for k, v in ours.items() if k.startswith("version.")}
    if (suite := ours.get("suite", "tests")) != STATE_SUITE:
        cases = element.findall("testcase")
        column.suites[suite] = {clean(c.get("name", "")): _our_result(c, column) for c in cases}
    return column


def _our_result(case: Element, column: Column) -> Result:
    result = _result(case)
    properties = result.properties
    result.run = properties.pop(f"{PREFIX}run", column.run)
    if (verdict := _verdict(case)) is not None:
        kind = verdict.get("type", "")
        result.status = kind if kind in (BAD if result.bad else NEITHER) else result.status
        result.message = clean(verdict.get("message", ""))
    elif properties.pop(f"{PREFIX}status", "") == "flaky":
        result.status = "flaky"
    result.message = properties.pop(f"{PREFIX}message", result.message)
    result.details = properties.pop(f"{PREFIX}details", result.details)
    return result


def _foreign_tests(suite: Element, *, nested: bool) -> dict[str, Result]:
    tests: dict[str, Result] = {}
    for case in suite.iter("testcase") if nested else suite.findall("testcase"):
        classname, name = case.get("classname", ""), case.get("name", "")
        test = clean(f"{classname}::{name}" if classname and classname != name else name)
        result = _result(case)
        if not name:  # what pytest writes for the test that an interrupt cut short
            test, result = WHOLE_SUITE, Result("missing", "a test without a name was cut short")
        tests[test] = max(tests.get(test, result), result, key=lambda one: one.severity)
    for part in suite.iter("testsuite") if nested else [suite]:
        claimed = sum(_number(part.get(key)) for key in ("failures", "errors"))
        if (verdict := _verdict(part)) is not None and verdict.tag != "skipped":
            tests[WHOLE_SUITE] = Result("error", _message(verdict), clip(verdict.text or ""))
        elif claimed and not any(map(_shows_a_failure, part.iter())):
            tests[WHOLE_SUITE] = Result(
                "error", f"the header counts {claimed:g} failures, unlisted"
            )
    return tests


def _shows_a_failure(element: Element) -> bool:
    return element.tag.lower().endswith(("failure", "error")) or (
        element.tag == "testcase" and _result(element).bad
    )


def _result(case: Element) -> Result:
    output = "\n".join(part.text or "" for part in case if part.tag.startswith("system-"))
    result = Result("passed", output=clip(output), seconds=_number(case.get("time")))
    result.properties = _properties(case)
    if (verdict := _verdict(case)) is not None:
        result.status, result.message = _ELEMENTS[verdict.tag], _message(verdict)
        result.details = clip(verdict.text or "")
        if verdict.tag == "skipped" and "xfail" in verdict.get("type", "").lower():
            result.status = "xfailed"
        elif result.message.startswith("[XPASS(strict)]"):
            result.status = "xpassed"
        elif result.message == "Unable to find executable":  # CTest fails it, but writes a skip
            result.status = "error"
    elif (word := case.get("status", "")) in _NOT_RUN or (
        word := case.get("result", "")
    ) in _NOT_RUN:
        result.status, result.message = "skipped", word
    elif case.get("status") in ("fail", "failed"):
        result.status = "failed"
    elif any(part.tag in ("flakyFailure", "flakyError") for part in case):
        result.status = "flaky"
    return result


def _verdict(element: Element) -> Element | None:
    found = (element.find(tag) for tag in _ELEMENTS)
    return next((child for child in found if child is not None), None)


def _message(verdict: Element) -> str:
    return clip(verdict.get("message") or last_lines(verdict.text or ""), MESSAGE_CAP)


def _properties(element: Element) -> dict[str, str]:
    entries = (entry for group in element.findall("properties") for entry in group)
    return {clean(e.get("name", "")): clip(e.get("value") or e.text or "") for e in entries}


def _number(text: str | None) -> float:
    try:
        number = float(text or 0)
    except ValueError:
        return 0.0
    return number if math.isfinite(number) and number > 0 else 0.0
