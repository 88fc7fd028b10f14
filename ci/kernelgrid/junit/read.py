"""JUnit XML to columns: ours whole, and other people's as far as it can be believed."""

from __future__ import annotations

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from kernelgrid.base.text import clean
from kernelgrid.junit import COLUMN_FIELDS, PREFIX, STATE_SUITE, foreign
from kernelgrid.junit.case import is_from_ctest, properties_of, result_of, verdict_of
from kernelgrid.junit.parse import NotJUnit, parse
from kernelgrid.model.results import (
    BAD,
    EVIDENCE,
    FORMAT,
    NEITHER,
    NO_PROPERTIES,
    STATES,
    WHOLE_SUITE,
    Column,
    Result,
)


def read(path: Path, name: str) -> list[Column]:
    """One column for each suite in the file. Other people's suites go by `name`."""
    root, damage = parse(path)
    columns = []
    for element in [*_outermost_suites(root), *[root] * (root.tag == "testsuites")]:
        properties, suite = properties_of(element), clean(element.get("name") or "tests")
        is_pytest = suite == "pytest" or root.get("name") == "pytest tests"
        if element is root and len(root) and all(map(is_from_ctest, root)):
            suite = "ctest"  # it writes the compiler's name, which differs between columns
        nested = element.tag == "testsuite"
        if f"{PREFIX}format" in properties:
            columns.append(_our_suite(element, properties))
        elif tests := foreign.tests_of(element, nested=nested, is_pytest=is_pytest):
            columns.append(Column(name, suites={suite: tests}))
    if not columns and not damage:
        damage = f"{path.name} holds no test"
    if damage:
        columns = columns or [Column(name)]
        suites, fault = columns[-1].suites, Result("error", clean(damage), run=columns[-1].run)
        suites.setdefault(next(iter(suites), "tests"), {})[WHOLE_SUITE] = fault
    return columns


def _outermost_suites(element: Element) -> Iterator[Element]:
    if element.tag == "testsuite":
        yield element
    else:
        yield from (suite for child in element for suite in _outermost_suites(child))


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
    column = Column(ours.get("env") or "unnamed", sdk=ours.get("sdk", "").split())
    vars(column).update({field: ours[field] for field in COLUMN_FIELDS if field in ours})
    column.versions = {k[8:]: v for k, v in ours.items() if k.startswith("version.")}
    column.shards = {k[6:]: v for k, v in ours.items() if re.fullmatch(r"shard\.\d+/\d{1,3}", k)}
    with contextlib.suppress(ValueError, TypeError):
        column.listed = list(map(str, json.loads(ours.get("suites", "[]"))))
    if column.state not in STATES or column.evidence not in EVIDENCE:
        raise NotJUnit(f"{column.state!r} is no state, or {column.evidence!r} no evidence")
    if (suite := ours.get("suite") or "tests") != STATE_SUITE:
        column.suites[suite] = {
            sys.intern(clean(case.get("name", ""))): _our_result(case, column)
            for case in element.findall("testcase")
        }
    return column


def _our_result(case: Element, column: Column) -> Result:
    result = result_of(case)
    properties = dict(result.properties)
    result.run = properties.pop(f"{PREFIX}run", column.run)
    if (verdict := verdict_of(case)) is not None:
        kind = verdict.get("type", "")
        result.status = kind if kind in (BAD if result.bad else NEITHER) else result.status
        result.message = clean(verdict.get("message", ""))
    elif properties.pop(f"{PREFIX}status", "") == "flaky":
        result.status = "flaky"
    result.message = properties.pop(f"{PREFIX}message", result.message)
    result.details = properties.pop(f"{PREFIX}details", result.details)
    result.properties = properties or NO_PROPERTIES
    return result
