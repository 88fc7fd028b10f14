"""index.html: one file that works offline. The script in page/ draws it from the data here."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
from array import array
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

from kernelgrid.base.json_pieces import json_pieces
from kernelgrid.matrix.cell import Verdict
from kernelgrid.matrix.matrix import Place, picking
from kernelgrid.matrix.report import Report
from kernelgrid.model.column import Column, absent_column
from kernelgrid.model.test_ids import row_name
from kernelgrid.model.words import Status
from kernelgrid.views import html_columns, html_overview
from kernelgrid.views.html_comparing import Comparing
from kernelgrid.views.html_packs import Places

# The scripts become one module, in this order, so each sees the names of all the others.
_SCRIPTS = (
    "data.js",
    "view.js",
    "url.js",
    "lists.js",
    "packs.js",
    "diff.js",
    "compare.js",
    "picker.js",
    "plot.js",
    "history.js",
    "changes.js",
    "search.js",
    "select.js",
    "heads.js",
    "cells.js",
    "table.js",
    "keyboard.js",
    "filters.js",
    "case_parts.js",
    "cases.js",
    "verdict.js",
    "overview.js",
    "notices.js",
    "main.js",
)
_STYLES = ("style.css", "overview.css", "table.css", "case.css", "compare.css")

_Rows = dict[str, dict[str, list[str]]]  # test ids, by suite and row


def render(report: Report) -> Iterator[str]:
    """A piece at a time, so that the whole is never in memory."""
    script = _read(*_SCRIPTS)
    comparing = Comparing(report)
    suites = _rows(report, comparing.kept_tests())
    places = _places(suites)
    fillings = {
        "hash": [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()],
        "style": [_read(*_STYLES)],
        "data": _in_an_element(_data(report, comparing, suites, places)),
        "script": [script],
        "packs": comparing.packs(places),
    }
    start, *gaps = _read("index.html").split("{{")
    yield start
    for gap in gaps:
        name, _, after = gap.partition("}}")
        yield from fillings[name]
        yield after


def _in_an_element(data: object) -> Iterator[str]:
    """JSON in which no text can end the element."""
    encoder = json.JSONEncoder(
        separators=(",", ":"), allow_nan=False, check_circular=False, default=array.tolist
    )
    return (piece.replace("<", "\\u003c") for piece in json_pieces(data, encoder))


def _read(*names: str) -> str:
    return "\n".join((files(__package__) / "page" / name).read_text("utf-8") for name in names)


def _places(suites: _Rows) -> Places:
    numbers = itertools.count()
    return {
        suite: {test: next(numbers) for tests in named.values() for test in tests}
        for suite, named in suites.items()
    }


def _data(report: Report, comparing: Comparing, suites: _Rows, places: Places) -> dict[str, Any]:
    """Tests go by their place in `cases`, and each column has arrays in that order."""
    matrix = report.matrix
    rows = [(suite, *row) for suite, named in suites.items() for row in named.items()]
    shown = _columns(report)
    columns = {column.name: number for number, column in enumerate(shown)}

    def numbered(cases: Iterable[Place]) -> list[tuple[int, int]]:
        return [
            (places[suite][test], columns[env])
            for env, suite, test in cases
            if env in columns and test in places.get(suite, ())  # a remark may be on history alone
        ]

    return {
        "statuses": list(Status),
        "verdicts": list(Verdict),
        "rows": [(suite, row, len(tests), matrix.title(suite, row)) for suite, row, tests in rows],
        "cases": (test.removeprefix(row) for _, row, tests in rows for test in tests),
        "picks": (picking(suite, test) for suite, tests in places.items() for test in tests),
        **html_columns.data(matrix, shown, places),
        **html_overview.data(report, numbered),
        "comparing": comparing.data(places, columns),
    }


def _columns(report: Report) -> list[Column]:
    """The matrix's, and those that only the baseline or a requirement names."""
    columns = report.matrix.columns
    named = dict.fromkeys([*(one.env for one in report.since_baseline or ()), *report.unmet])
    return [*columns.values(), *(absent_column(name) for name in named if name not in columns)]


def _rows(report: Report, kept: Iterable[tuple[str, str]]) -> _Rows:
    """The matrix's, and the tests that only the baseline or the history has."""
    rows = {
        suite: {row: list(tests) for row, tests in named.items()}
        for suite, named in report.matrix.rows.items()
    }
    changed = ((one.suite, one.test) for one in report.since_baseline or ())
    for suite, test in dict.fromkeys([*changed, *kept]):
        if not any(column.result(suite, test) for column in report.matrix.columns.values()):
            rows.setdefault(suite, {}).setdefault(row_name(test), []).append(test)
    return rows
