"""The page's columns: the facts of each head, and arrays with an entry for each test."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kernelgrid.base.wording import age
from kernelgrid.matrix.cell import Cell, Kind, Verdict
from kernelgrid.matrix.matrix import Finding, Matrix
from kernelgrid.model.column import Column
from kernelgrid.model.facts import BUDGET, ERROR_MAP
from kernelgrid.model.locations import Location
from kernelgrid.model.results import Result
from kernelgrid.model.runs import NO_RUN, Run
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import State, Status
from kernelgrid.views.html_packs import Places

# Characters of tracebacks and output: for bad results, and for the others.
_ROOM_FOR_BAD, _ROOM_FOR_OTHERS = 24_000_000, 8_000_000
_NO_ROOM = "Left out, to keep this page small. It is in junit.xml."


def data(matrix: Matrix, shown: list[Column], places: Places) -> dict[str, Any]:
    """Notes and locations are shared, so a column has their numbers. 0 stands for none."""
    notes = _Notes()
    locations: dict[Location | None, int] = {None: 0}
    columns = [
        _head(matrix, column) | _arrays(column, places, notes, locations) for column in shown
    ]
    return {
        "columns": columns,
        "noteFields": _Note._fields,
        "notes": [None, *notes.numbers],
        "locations": [str(location or "") for location in locations],
    }


def _head(matrix: Matrix, column: Column) -> dict[str, Any]:
    total, shown = matrix.totals.get(column.name, Cell()), _dating_run(column)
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
        "summary": total.summary(column),
        "counts": _counts(column, total),
    }


def _dating_run(column: Column) -> Run:
    """A column that was not selected is as old as its last results."""
    if column.state is not State.NOT_SELECTED:
        return column.last_run
    runs = (result.run for _, _, result in column.results())
    return min(runs, key=lambda run: run.started, default=NO_RUN)


def _counts(column: Column, total: Cell) -> list[tuple[Verdict, int, str]]:
    parts = total.parts(column.evidence)
    return [
        (verdict, count, ", ".join(words for words, own in parts if own is verdict))
        for verdict in Verdict
        if (count := total.count(verdict))
    ]


def _arrays(
    column: Column, places: Places, notes: _Notes, locations: dict[Location | None, int]
) -> dict[str, Sequence[object]]:
    """An array that would say nothing of any test is empty."""
    count = sum(map(len, places.values())) if column.suites else 0
    note, ms, location = (array(code, [0]) * count for code in "IqI")
    budget: list[float | None] = [None] * count
    for suite, results in column.suites.items():
        for (test, result), its_note in zip(results.items(), notes.add(column, suite), strict=True):
            number, facts = places[suite][test], result.facts
            note[number], ms[number] = its_note, round(result.seconds * 1000)
            if facts.location:
                location[number] = locations.setdefault(facts.location, len(locations))
            if facts.properties and (figure := facts.figure(BUDGET)):
                budget[number] = figure.value
    return {
        "note": note,
        "ms": ms,
        "location": location if any(location) else [],
        "budget": budget if budget.count(None) < count else [],
    }


class _Note(NamedTuple):
    """All that the page says of a result, but for its time, budget and location."""

    status: Status
    verdict: Verdict
    words: str
    evidence: str
    age: str
    command: str
    command_note: str
    is_quarantined: bool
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

    def add(self, column: Column, suite: str) -> Iterator[int]:
        """The number for each result of a suite. Plain passes are alike, so few need a note."""
        notable = column.notable[suite]
        of_passes: dict[tuple[object, ...], int] = {}
        for test, result in column.suites[suite].items():
            if test in notable or test == WHOLE_SUITE:
                yield self._number(Finding(column, suite, test, result))
                continue
            facts = result.facts
            key = id(result.run), facts.evidence, facts.proof, facts.kernels
            if key not in of_passes:
                of_passes[key] = self._number(Finding(column, suite, test, result))
            yield of_passes[key]

    def _number(self, finding: Finding) -> int:
        note, is_bad = _note(finding), finding.result.status.is_bad
        if (note.details or note.output) and note not in self.numbers:
            self._room[is_bad] -= len(note.details) + len(note.output)
            if self._room[is_bad] < 0:
                note = note._replace(details="", output=_NO_ROOM)
        return self.numbers.setdefault(note, len(self.numbers) + 1)


def _note(finding: Finding) -> _Note:
    column, result = finding.column, finding.result
    kind = Kind.of(column, result)
    return _Note(
        result.status,
        kind.verdict,
        kind.words(column.evidence),
        kind.evidence,
        _age(column, result),
        result.run.command,
        finding.rerun_note,
        result.is_quarantined,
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
