"""Reads a whole document of JUnit XML into records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from kernelgrid.base.text import printable
from kernelgrid.junit import foreign, ours, reframe
from kernelgrid.junit.case import is_from_ctest, properties_of
from kernelgrid.junit.parse import parse
from kernelgrid.junit.properties import PREFIX
from kernelgrid.model.results import Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import Status


def read(text: str, file_name: str, env: str) -> list[Record]:
    """Other tools' results go into the column `env`. Ours know their own."""
    root, damage = parse(text)
    suites = list(_outermost_suites(root))
    elements = [suite for suite in suites if not reframe.is_round(suite)]
    if root.tag == "testsuites":
        elements.append(root)  # which may hold cases itself
    foreign_run = Run(env)
    last = Record(foreign_run)
    records: list[Record] = []
    for element in elements:
        if found := _records_of(element, root, foreign_run):
            last = found[0]
            records += found
    for rounds in reframe.sessions(filter(reframe.is_round, suites)):
        if results := reframe.results_of(rounds, foreign_run):
            last = Record(foreign_run, {foreign.name_of(rounds[0]): results})
            records.append(last)
    if damage:
        records.append(_fault(last, f"{file_name} is cut short or damaged ({damage})"))
    return records or [_fault(last, f"{file_name} holds no test")]


def _outermost_suites(element: Element) -> Iterator[Element]:
    if element.tag == "testsuite":
        yield element
    else:
        yield from (suite for child in element for suite in _outermost_suites(child))


def _records_of(element: Element, root: Element, foreign_run: Run) -> list[Record]:
    properties = properties_of(element)
    if f"{PREFIX}format" in properties:
        return ours.records_of(element, properties)
    suite = foreign.name_of(element) or "tests"
    is_pytest = suite == "pytest" or root.get("name") == "pytest tests"
    if element is root and len(root) and all(map(is_from_ctest, root)):
        suite = "ctest"  # it writes the compiler's name, which differs between columns
    results = foreign.results_of(element, foreign_run, is_pytest=is_pytest)
    return [Record(foreign_run, {suite: results})] if results else []


def _fault(beside: Record, message: str) -> Record:
    fault = Result(Status.ERROR, printable(message), run=beside.run)
    return replace(beside, suites={next(iter(beside.suites), "tests"): {WHOLE_SUITE: fault}})
