"""index.html: one file that works offline. The script in page/ draws it from the data here."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from kernelgrid.matrix.causes import Cause
from kernelgrid.matrix.matrix import ONLY_OPTION, Matrix, sdk_versions
from kernelgrid.matrix.report import Report
from kernelgrid.model.results import BAD, GOOD, STATUSES, Column, Result

_SCRIPTS = ("data.js", "view.js", "cases.js", "table.js", "overview.js", "main.js")
_CODES = {status: chr(ord("a") + index) for index, status in enumerate(STATUSES)}
_LOG_ROOM = {True: 24_000_000, False: 8_000_000}  # characters, for bad results and for the others
_NO_ROOM = "Left out, to keep this page small. It is in junit.xml."


def render(report: Report) -> Iterator[str]:
    page = files(__package__) / "page"
    script = "\n".join((page / name).read_text("utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    head, tail = (page / "index.html").read_text("utf-8").split("{{data}}")
    yield head.replace("{{hash}}", digest).replace(
        "{{style}}", (page / "style.css").read_text("utf-8")
    )
    for piece in _data(report):
        yield piece.replace("<", "\\u003c")  # so that no text can end the element
    yield tail.replace("{{script}}", script)


def _data(report: Report) -> Iterator[str]:
    """Tests go by their place in `cases`, and each column has arrays in that order."""
    matrix = report.matrix
    rows = [(s, row, tests) for s, named in matrix.rows.items() for row, tests in named.items()]
    numbers = {name: number for number, name in enumerate(c.name for c in matrix.reported)}
    places: dict[str, dict[str, int]] = {suite: {} for suite in matrix.rows}
    for place, (suite, test) in enumerate((s, test) for s, _, tests in rows for test in tests):
        places[suite][test] = place

    def cause(one: Cause) -> dict[str, Any]:
        found = [(places[f.suite][f.test], numbers[f.column.name]) for f in one.findings]
        return {"status": one.status, "headline": one.headline, "where": one.where, "found": found}

    notes = _Notes()
    yield '{"columns":['
    for number, column in enumerate(matrix.reported):
        yield "," * bool(number) + _encode(_column(matrix, column, places, notes))
    rest = {
        "statuses": STATUSES,
        "good": GOOD,
        "bad": BAD,
        "onlyOption": ONLY_OPTION,
        "rows": [(suite, row, len(tests)) for suite, row, tests in rows],
        "cases": [test[len(row) :] for _, row, tests in rows for test in tests],
        "notes": list(notes.numbers),
        "causes": list(map(cause, report.causes)),
        "known": list(map(cause, report.known)),
        "hasBaseline": report.since_baseline is not None,
        "changes": [
            (places[c.suite][c.test], numbers.get(c.env, -1), c.kind, c.how)
            for c in report.since_baseline or ()
            if c.test in places.get(c.suite, ())
        ],
        "news": report.news,
        "problems": report.problems,
        "regressions": report.regressions,
        "warnings": matrix.warnings,
        "absent": matrix.absent,
        "ranNowhere": matrix.ran_nowhere,
        "unusedEntries": matrix.unused_entries,
    }
    yield "]," + _encode(rest)[1:]


class _Notes:
    """What results say beyond their status, each distinct note once."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[Any, ...], int] = {("", "", "", (), "", False): 0}
        self._room = dict(_LOG_ROOM)

    def add(self, column: Column, result: Result) -> int:
        properties = tuple(pair for pair in result.properties.items() if pair[0] != "budget_used")
        weaker = column.evidence_of(result) if column.evidence_of(result) != column.evidence else ""
        rest = (properties, weaker, result.run != column.run and column.is_earlier(result))
        note = (result.message, result.details, result.output, *rest)
        if note not in self.numbers and (size := len(result.details) + len(result.output)):
            self._room[result.bad] -= size
            if self._room[result.bad] < 0:
                note = (result.message, "", _NO_ROOM, *rest)
        return self.numbers.setdefault(note, len(self.numbers))


def _column(
    matrix: Matrix, column: Column, places: dict[str, dict[str, int]], notes: _Notes
) -> dict[str, Any]:
    results = [r for s, tests in places.items() for r in map(column.suites.get(s, {}).get, tests)]
    fields = ("name", "group", "state", "evidence", "reason", "started", "commit", "chip", "driver")
    has_figures = any(result.properties for result in results if result)
    return {name: getattr(column, name) for name in (*fields, "command")} | {
        "versions": sdk_versions(column),
        "earlier": matrix.earlier(column),
        "status": "".join([_CODES[r.status] if r else " " for r in results]),
        "ms": [int(r.seconds * 1000 + 0.5) if r else 0 for r in results],
        "budget": [r and r.figure("budget_used") for r in results] if has_figures else [],
        "note": [
            notes.add(column, r)
            if r and (r.message or r.properties or r.output or r.details or r.run != column.run)
            else 0
            for r in results
        ],
    }


def _encode(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, check_circular=False)
