"""Columns to JUnit XML."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from xml.sax.saxutils import escape, quoteattr

from kernelgrid.junit import COLUMN_FIELDS, PREFIX, STATE_SUITE
from kernelgrid.results import FORMAT, Column, Result
from kernelgrid.text import clean

_ELEMENTS = {
    "failed": "failure",
    "xpassed": "failure",
    "error": "error",
    "crashed": "error",
    "timeout": "error",
    "missing": "error",
    "xfailed": "skipped",
    "skipped": "skipped",
    "unsupported": "skipped",
}


def document(suites: Iterable[tuple[Column, str]]) -> str:
    lines = ['<?xml version="1.0" encoding="utf-8"?>', '<testsuites name="kernelgrid">']
    for column, suite in suites:
        lines += _suite(column, suite)
    return "\n".join([*lines, "</testsuites>", ""])


def suite_names(column: Column) -> list[str]:
    """The suites that it takes to hold a column."""
    has_own_news = column.state != "ran" or not column.suites
    return [*column.suites, *[STATE_SUITE] * has_own_news]


def _suite(column: Column, suite: str) -> Iterator[str]:
    tests = column.suites[suite] if suite != STATE_SUITE else {column.state: _state(column)}
    counts = Counter(_ELEMENTS.get(result.status) for result in tests.values())
    name = f"{column.name}.{suite}"
    yield "<testsuite{}>".format(
        _attributes(
            name=name,
            tests=len(tests),
            failures=counts["failure"],
            errors=counts["error"],
            skipped=counts["skipped"],
            time=f"{sum(result.seconds for result in tests.values()):.3f}",
            timestamp=column.started[:19],
        )
    )
    ours = {"format": str(FORMAT), "env": column.name, "suite": suite, "sdk": " ".join(column.sdk)}
    ours |= {field: getattr(column, field) for field in COLUMN_FIELDS}
    ours |= {f"version.{package}": version for package, version in column.versions.items()}
    yield _properties({PREFIX + key: value for key, value in ours.items() if value})
    for test, result in tests.items():
        yield _case(name, test, result, column.run)
    yield "</testsuite>"


def _state(column: Column) -> Result:
    """So that a viewer that knows nothing of states still shows that nothing ran."""
    is_harmless = column.state in ("ran", "no-device", "absent")
    return Result("skipped" if is_harmless else "error", column.reason, run=column.run)


def _case(classname: str, test: str, result: Result, run: str) -> str:
    properties = {k: v for k, v in result.properties.items() if not k.startswith(PREFIX)}
    if result.run != run:
        properties[f"{PREFIX}run"] = result.run
    body = ""
    if element := _ELEMENTS.get(result.status):
        attributes = _attributes(type=result.status, message=result.message)
        body = f"<{element}{attributes}>{escape(clean(result.details))}</{element}>"
    else:
        extras = {"message": result.message, "details": result.details}
        extras["status"] = "" if result.status == "passed" else result.status
        properties |= {PREFIX + key: value for key, value in extras.items() if value}
    if result.output:
        body += f"<system-out>{escape(clean(result.output))}</system-out>"
    attributes = _attributes(classname=classname, name=test, time=f"{result.seconds:.4f}")
    return f"<testcase{attributes}>{_properties(properties)}{body}</testcase>"


def _properties(values: Mapping[str, str]) -> str:
    entries = (f"<property{_attributes(name=k, value=v)}/>" for k, v in values.items())
    return f"<properties>{''.join(entries)}</properties>" if values else ""


def _attributes(**values: object) -> str:
    return "".join(f" {k}={quoteattr(clean(str(v)))}" for k, v in values.items() if v != "")
