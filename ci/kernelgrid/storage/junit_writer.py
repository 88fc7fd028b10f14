"""Columns to JUnit XML."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from kernelgrid.base.text import clean
from kernelgrid.junit import COLUMN_FIELDS, PREFIX, STATE_SUITE, STRUCTURE
from kernelgrid.model.results import FORMAT, Column, Result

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
_ONE_RUN, _MERGED = '<testsuites name="kernelgrid">', '<testsuites name="kernelgrid matrix">'
_IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_IN_ATTRIBUTE = _IN_TEXT | {'"': "&quot;", "\n": "&#10;", "\t": "&#9;"}
_needs_escaping = re.compile(f"[{''.join(_IN_ATTRIBUTE)}]").search


def merged(columns: Iterable[Column]) -> Iterator[str]:
    return document(((c, suite) for c in columns for suite in suite_names(c)), _MERGED)


def is_merged(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return _MERGED.encode() in file.read(200)
    return False


def document(suites: Iterable[tuple[Column, str]], root: str = _ONE_RUN) -> Iterator[str]:
    yield f'<?xml version="1.0" encoding="utf-8"?>\n{root}\n'
    escape_id = functools.cache(_escape)  # each comes once per column
    for column, suite in suites:
        yield "".join(_suite(column, suite, escape_id))
    yield "</testsuites>\n"


def suite_names(column: Column) -> list[str]:
    """The suites that it takes to hold a column."""
    has_own_news = column.state != "ran" or not column.suites
    return [*column.suites, *[STATE_SUITE] * has_own_news]


def _suite(column: Column, suite: str, escape_id: Callable[[str], str]) -> Iterator[str]:
    tests = column.suites[suite] if suite != STATE_SUITE else {column.state: _state(column)}
    counts = Counter([_ELEMENTS.get(result.status) for result in tests.values()])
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
    ours["suites"] = json.dumps(list(column.suites)) if column.run and column.suites else ""
    ours |= {f"shard.{shard}": run for shard, run in sorted(column.shards.items())}
    yield _properties({PREFIX + key: value for key, value in ours.items() if value})
    opening = f'\n<testcase classname="{_escape(name)}" name="'
    for test, result in tests.items():
        has_more = result.properties or result.message or result.details or result.output
        is_plain = result.status == "passed" and result.run == column.run and not has_more
        ending = "/>" if is_plain else f">{_body(result, column.run)}</testcase>"
        yield f'{opening}{escape_id(test)}" time="{_time(result.seconds)}"{ending}'
    yield "\n</testsuite>\n"


@functools.lru_cache(1 << 14)  # the same few durations come again, and floats are slow to print
def _time(seconds: float) -> str:
    return f"{seconds:.4f}"


def _state(column: Column) -> Result:
    """So that a viewer that knows nothing of states still shows that nothing ran."""
    is_harmless = column.state in ("ran", "no-device", "absent")
    return Result("skipped" if is_harmless else "error", column.reason, run=column.run)


def _body(result: Result, run: str) -> str:
    properties = {k: v for k, v in result.properties.items() if not k.startswith(PREFIX)}
    if result.run != run:
        properties[f"{PREFIX}run"] = result.run
    body = ""
    if element := _ELEMENTS.get(result.status):
        attributes = f' type="{result.status}"{_attributes(message=result.message)}'
        body = f"<{element}{attributes}>{_escape(result.details, _IN_TEXT)}</{element}>"
    else:
        extras = {"message": result.message, "details": result.details}
        extras["status"] = "" if result.status == "passed" else result.status
        properties |= {PREFIX + key: value for key, value in extras.items() if value}
    if result.output:
        body += f"<system-out>{_escape(result.output, _IN_TEXT)}</system-out>"
    return _properties(properties) + body


def _properties(values: Mapping[str, str]) -> str:
    entries = [
        f'<property name="{_escape(k, mask=not k.startswith(PREFIX))}" '
        f'value="{_escape(v, mask=k not in STRUCTURE)}"/>'
        for k, v in values.items()
    ]
    return f"<properties>{''.join(entries)}</properties>" if values else ""


def _attributes(**values: object) -> str:
    return "".join(f' {k}="{_escape(str(v))}"' for k, v in values.items() if v != "")


def _escape(text: str, references: Mapping[str, str] = _IN_ATTRIBUTE, *, mask: bool = True) -> str:
    if _needs_escaping(text := clean(text, mask=mask)):
        for character, reference in references.items():
            text = text.replace(character, reference)
    return text
