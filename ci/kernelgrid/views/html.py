"""index.html: one file that works offline. The script in page/ draws it from the data here."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
from importlib.resources import files
from typing import Any, NamedTuple

from kernelgrid.base.wording import age
from kernelgrid.matrix.causes import Cause
from kernelgrid.matrix.cell import Kind, Verdict
from kernelgrid.matrix.matrix import Matrix, picking
from kernelgrid.matrix.report import Report
from kernelgrid.model.column import Column
from kernelgrid.model.facts import BUDGET, ERROR_MAP
from kernelgrid.model.results import Result
from kernelgrid.model.runs import NO_RUN
from kernelgrid.model.words import State, Status

# The scripts become one module, in this order, so each sees the names of all the others.
_SCRIPTS = (
    "data.js",
    "view.js",
    "url.js",
    "compare.js",
    "plot.js",
    "cases.js",
    "table.js",
    "overview.js",
    "main.js",
)
_STYLES = ("style.css",)
# Characters of tracebacks and output: for bad results, and for the others.
_ROOM_FOR_BAD, _ROOM_FOR_OTHERS = 24_000_000, 8_000_000
_NO_ROOM = "Left out, to keep this page small. It is in junit.xml."

_Places = dict[str, dict[str, int]]  # the number of each test, by suite and id


def render(report: Report) -> str:
    page = files(__package__) / "page"
    script = "\n".join((page / name).read_text("utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(_data(report), separators=(",", ":"), allow_nan=False)
    text = (page / "index.html").read_text("utf-8")
    text = text.replace("{{hash}}", digest).replace("{{script}}", script)
    text = text.replace(
        "{{style}}", "\n".join((page / name).read_text("utf-8") for name in _STYLES)
    )
    return text.replace("{{data}}", data.replace("<", "\\u003c"))  # so no text can end the element


def _data(report: Report) -> dict[str, Any]:
    """Tests go by their place in `cases`, and each column has arrays in that order."""
    matrix = report.matrix
    rows = [(suite, *row) for suite, named in matrix.rows.items() for row in named.items()]
    numbers = itertools.count()
    places = {
        suite: {test: next(numbers) for tests in named.values() for test in tests}
        for suite, named in matrix.rows.items()
    }
    columns = {column.name: number for number, column in enumerate(matrix.reported)}

    def cause(one: Cause) -> dict[str, Any]:
        found = [(places[f.suite][f.test], columns[f.column.name]) for f in one.findings]
        return {"status": one.status, "headline": one.headline, "where": one.where, "found": found}

    notes = _Notes()
    return {
        "columns": [_column(matrix, column, places, notes) for column in matrix.reported],
        "statuses": list(Status),
        "verdicts": list(Verdict),
        "rows": [(suite, row, len(tests)) for suite, row, tests in rows],
        "cases": [test.removeprefix(row) for _, row, tests in rows for test in tests],
        "picks": [picking(suite, test) for suite, tests in places.items() for test in tests],
        "notes": [None, *notes.numbers],
        "causes": list(map(cause, report.causes)),
        "known": list(map(cause, report.known)),
        "weak": report.weak_lines,
        "hasBaseline": report.since_baseline is not None,
        "isUnchanged": report.since_baseline == [],
        "changes": [
            (places[one.suite][one.test], columns.get(one.env, -1), one.kind, one.how)
            for one in report.since_baseline or ()
            if one.test in places.get(one.suite, ())
        ],
        "news": list(map(vars, report.news)),
        "problems": report.problems,
        "regressions": report.regressions,
        "warnings": matrix.warnings,
        "absent": matrix.absent,
        "ranNowhere": matrix.ran_nowhere,
        "unusedEntries": matrix.unused_entries,
    }


class _Note(NamedTuple):
    """All that the page says of a result, but for its time and budget. data.js has this order."""

    status: Status
    verdict: Verdict
    words: str
    evidence: str
    age: str
    command: str
    message: str
    details: str
    output: str
    error_map: str
    figures: tuple[tuple[str, str], ...]
    attempts: tuple[tuple[str, str], ...]


class _Notes:
    """Numbers the distinct notes, from 1. Most results share theirs with many others."""

    def __init__(self) -> None:
        self.numbers: dict[_Note, int] = {}
        self._room = {True: _ROOM_FOR_BAD, False: _ROOM_FOR_OTHERS}

    def add(self, column: Column, result: Result) -> int:
        note, is_bad = _note(column, result), result.status.is_bad
        if (note.details or note.output) and note not in self.numbers:
            self._room[is_bad] -= len(note.details) + len(note.output)
            if self._room[is_bad] < 0:
                note = note._replace(details="", output=_NO_ROOM)
        return self.numbers.setdefault(note, len(self.numbers) + 1)


def _note(column: Column, result: Result) -> _Note:
    kind = Kind.of(column, result)
    return _Note(
        result.status,
        kind.verdict,
        kind.words(column.evidence),
        kind.evidence,
        _age(column, result),
        result.run.command,
        result.message,
        result.details,
        result.output,
        result.facts.properties.get(ERROR_MAP, ""),
        _figures(result),
        tuple((attempt.status, attempt.message) for attempt in result.attempts),
    )


def _age(column: Column, result: Result) -> str:
    if result.is_not_selected:
        return ", ".join(
            filter(None, [f"from a run of {result.run.source_name}", age(result.run.started)])
        )
    if result.is_outdated and result.run.source != column.last_run.source:
        return f"from a run of {result.run.source_name}"
    return "from an earlier run" if column.is_earlier(result) else ""


def _figures(result: Result) -> tuple[tuple[str, str], ...]:
    """Each property with its value, and its unit if it has one."""
    pairs = []
    for name, text in result.facts.properties.items():
        figure = result.facts.figure(name)
        if name != ERROR_MAP and not (name == BUDGET and figure):
            pairs.append((name, f"{text} {figure.unit}".rstrip() if figure else text))
    if result.facts.proof:
        pairs.append(("proof of the device", result.facts.proof))
    if result.facts.kernels:
        pairs.append(("kernels launched", ", ".join(result.facts.kernels)))
    if result.listed_status:
        pairs.append(("status, were it not listed", result.listed_status))
    return tuple(pairs)


def _column(matrix: Matrix, column: Column, places: _Places, notes: _Notes) -> dict[str, Any]:
    results = [column.result(suite, test) for suite, tests in places.items() for test in tests]
    budgets = [result and result.facts.figure(BUDGET) for result in results]
    total = matrix.totals[column.name]
    shown = column.last_run
    if column.state is State.NOT_SELECTED:  # the head then dates the last results
        runs = (result.run for result in results if result)
        shown = min(runs, key=lambda run: run.started, default=NO_RUN)
    return {
        "name": column.name,
        "group": column.group,
        "state": column.state.words,
        "isRequired": column.name not in matrix.optional,
        "evidence": column.evidence,
        "reason": column.reason,
        "started": shown.started,
        "commit": shown.commit,
        "chip": column.chip,
        "driver": column.driver,
        "versions": shown.sdk_versions,
        "earlier": matrix.staleness_note(column),
        "summary": total.summary(column),
        "passes": total.passes,
        "passesOnDevice": total.count(Verdict.DEVICE),
        "outdated": sum(count for kind, count in total.kinds.items() if kind.is_outdated)
        - total.count(Verdict.NOT_SELECTED),
        "note": [notes.add(column, result) if result else 0 for result in results],
        "ms": [round(result.seconds * 1000) if result else 0 for result in results],
        "budget": [budget and budget.value for budget in budgets] if any(budgets) else [],
    }
