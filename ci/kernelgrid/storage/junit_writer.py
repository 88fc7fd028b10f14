"""Writes columns as JUnit XML."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import junitparser

from kernelgrid.base.batches import batches
from kernelgrid.base.text import printable
from kernelgrid.junit.properties import STATE_SUITE, Heading, encode_heading, encode_result
from kernelgrid.model.column import Column
from kernelgrid.model.results import Result
from kernelgrid.model.runs import Run
from kernelgrid.model.words import State, Status

# The names of the root element, by which we know our own files.
OF_ONE_RUN, MERGED = "kernelgrid", "kernelgrid matrix"

_END = "</testsuite>"
_CASES_AT_ONCE = 500

_ELEMENTS: dict[Status, type[junitparser.junitparser.Result]] = {
    **dict.fromkeys([Status.FAILED, Status.XPASSED], junitparser.Failure),
    **dict.fromkeys(
        [Status.ERROR, Status.CRASHED, Status.TIMEOUT, Status.MISSING], junitparser.Error
    ),
    **dict.fromkeys([Status.XFAILED, Status.SKIPPED, Status.UNSUPPORTED], junitparser.Skipped),
}


class _Case(junitparser.TestCase):
    """With the attributes by which a viewer links to the source."""

    file = junitparser.Attr()
    line = junitparser.IntAttr()


def merged(columns: Iterable[Column]) -> Iterator[str]:
    return document(((one, suite) for one in columns for suite in suite_names(one)), MERGED)


def document(suites: Iterable[tuple[Column, str]], name: str = OF_ONE_RUN) -> Iterator[str]:
    """A few cases at a time, so that the whole is never in memory."""
    yield f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="{name}">\n'
    for column, suite in suites:
        yield from _suite(column, suite)
    yield "</testsuites>\n"


def suite_names(column: Column) -> list[str]:
    """The suites that it takes to hold a column."""
    if column.state is State.RAN and column.suites:
        return list(column.suites)
    return [*column.suites, STATE_SUITE]


def _suite(column: Column, suite: str) -> Iterator[str]:
    run = column.last_run
    results = {str(column.state): _state(column)} if suite == STATE_SUITE else column.suites[suite]
    notable = results if suite == STATE_SUITE else column.notable[suite]
    counts = Counter(map(_element_of, notable.values()))
    name = printable(f"{column.name}.{suite}")
    element = junitparser.TestSuite(name)
    element.tests = len(results)
    element.failures = counts[junitparser.Failure]
    element.errors = counts[junitparser.Error]
    element.skipped = counts[junitparser.Skipped]
    element.time = round(sum(result.seconds for result in results.values()), 3)
    if run.started:
        element.timestamp = run.started[:19]
    heading = Heading(
        suite, [*column.runs, *column.left_out], list(column.suites) if run.id else ()
    )
    element.append(_properties(encode_heading(heading)))
    yield element.tostring().decode().removesuffix(_END)
    for batch in batches(results.items(), _CASES_AT_ONCE):
        cases = junitparser.TestSuite()
        cases.extend(_case(name, test, result, run) for test, result in batch)
        yield cases.tostring().decode().partition(">")[2].removesuffix(_END)
    yield f"{_END}\n"


def _state(column: Column) -> Result:
    """So that a viewer that knows nothing of states still shows that nothing ran."""
    is_harmless = column.state in (State.RAN, State.NO_DEVICE, State.ABSENT, State.NOT_SELECTED)
    return Result(
        Status.SKIPPED if is_harmless else Status.ERROR, column.reason, run=column.last_run
    )


def _element_of(result: Result) -> type[junitparser.junitparser.Result] | None:
    return junitparser.Skipped if result.is_not_selected else _ELEMENTS.get(result.status)


def _bare_case(suite_name: str, test: str, result: Result) -> junitparser.TestCase:
    case = _Case(printable(test), suite_name, round(result.seconds, 4))
    if location := result.location:
        case.file = location.file
        if location.line:
            case.line = location.line
    return case


def _case(suite_name: str, test: str, result: Result, last_run: Run) -> junitparser.TestCase:
    case = _bare_case(suite_name, test, result)
    kind = _element_of(result)
    if properties := encode_result(result, last_run, has_element=bool(kind)):
        case.append(_properties(properties))
    if result.is_not_selected:
        last = ", ".join(filter(None, [result.status, result.run.started[:19]]))
        case.append(junitparser.Skipped(f"not selected; last result: {last}", "skipped"))
    elif kind:
        verdict = kind(printable(result.message), result.status.value)
        verdict.text = printable(result.details)
        case.append(verdict)
    if result.output:
        case.append(junitparser.SystemOut(printable(result.output)))
    return case


def _properties(values: Mapping[str, str]) -> junitparser.Properties:
    element = junitparser.Properties()
    element.extend(
        junitparser.Property(printable(name), printable(text)) for name, text in values.items()
    )
    return element
