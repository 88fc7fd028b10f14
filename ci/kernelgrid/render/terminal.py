"""The matrix in a terminal: failures first, so that the table is what stays on the screen."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kernelgrid.matrix import Cell, Matrix, rerun, sdk_versions, total
from kernelgrid.results import BAD, GOOD, Column, Result

_MOST_ROWS = 50  # beyond this, the rows of a suite in which nothing is bad fold into one
_MOST_IN_FULL = 3  # up to this many failures come with traceback and output
_MOST_REASONS = 8
_COLUMN_WIDTH, _NAME_WIDTH = 16, 30

Rows = dict[str, dict[str, dict[str, Cell]]]


def show(matrix: Matrix, console: Console) -> None:
    _show_failures(matrix, console)
    rows = _folded(matrix.rows())
    columns = matrix.reported
    at_once = max(1, (console.width - _NAME_WIDTH) // _COLUMN_WIDTH)
    for start in range(0, len(columns), at_once):
        console.print(_table(rows, columns[start : start + at_once]))
    for column in columns:
        _show_column(matrix, column, console)
    if absent := [name for name, column in matrix.columns.items() if column.state == "absent"]:
        console.print(Text(f"absent (declared, never reported): {', '.join(absent)}", "dim"))
    for note in matrix.notes:
        console.print(Text(note, "yellow"), soft_wrap=True)


def counts(cell: Cell, separator: str = ", ") -> Text:
    parts = (Text(f"{count} {status}", _style(status, cell)) for status, count in cell.parts)
    return Text(separator).join(parts)


def _style(status: str, cell: Cell) -> str:
    if status in BAD:
        return "bold red"
    if status in GOOD:
        return "green" if cell.verdict == "good" else ""
    return "yellow" if status == "xfailed" else "dim"


def _show_failures(matrix: Matrix, console: Console) -> None:
    failures = [f for f in matrix.failures() if not matrix.run or f[3].run == matrix.run]
    # Tests that never ran share one cause, and there can be thousands.
    unrun = Counter((c.name, s, r.message) for c, s, _, r in failures if r.status == "missing")
    failures = [failure for failure in failures if failure[3].status != "missing"]
    for column, suite, test, result in failures:
        head = Text.assemble((result.status.upper(), "bold red"), f" {column.name} {suite}::{test}")
        lines = result.message.splitlines()[:8]
        if len(failures) <= _MOST_IN_FULL:
            is_told = lines and lines[0] in result.details
            story = result.details if is_told else result.message
            parts = dict.fromkeys([story, result.details, result.output.rstrip()])
            lines = "\n\n".join(filter(None, parts)).splitlines()
        if command := rerun(column, suite, test):
            lines.append(f"rerun: {command}")
        console.print(head, soft_wrap=True)
        console.print(Text(_indent("\n".join(lines)) + "\n"), soft_wrap=True)
    for (name, suite, message), count in unrun.items():
        line = Text.assemble(("MISSING", "bold red"), f" {name} {suite}: {count} x {message}")
        console.print(line, soft_wrap=True)


def _folded(rows: Rows) -> Rows:
    if sum(map(len, rows.values())) <= _MOST_ROWS:
        return rows
    folded: Rows = {}
    for suite, named in rows.items():
        bad = [n for n, cells in named.items() if any(c.verdict == "bad" for c in cells.values())]
        folded[suite] = {name: named[name] for name in bad[:_MOST_ROWS]}
        rest = [cells for name, cells in named.items() if name not in folded[suite]]
        label = f"{len(rest)} {'other ' * bool(bad)}rows"
        for env, cell in (pair for cells in rest for pair in cells.items()):
            summed = folded[suite].setdefault(label, {}).setdefault(env, Cell())
            summed.counts += cell.counts
            summed.evidence = summed.evidence or cell.evidence
    return folded


def _table(rows: Rows, columns: list[Column]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(overflow="fold")
    for column in columns:
        below = (column.evidence, "dim") if column.state == "ran" else (column.state, "red")
        head = Text.assemble(column.name, "\n", below)
        table.add_column(head, overflow="fold", min_width=_COLUMN_WIDTH - 2)
    for suite, named in rows.items():
        table.add_row(Text(suite, "bold"))
        in_one_file = len({name.partition("::")[0] for name in named}) == 1
        for name, cells in named.items():
            label = (in_one_file and name.partition("::")[2]) or name
            table.add_row(Text(f" {label}"), *(_cell(cells.get(c.name)) for c in columns))
    return table


def _cell(cell: Cell | None) -> Text:
    if cell is None:
        return Text("-", "dim")
    return counts(cell, "\n") + Text(f"\non the {cell.evidence}" if cell.evidence else "", "yellow")


def _show_column(matrix: Matrix, column: Column, console: Console) -> None:
    cell = total(column)
    line = Text.assemble((column.name, "bold"), ": ")
    if column.state != "ran":
        line.append(column.state + (", " if cell.counts else ""), "red")
    line += counts(cell) if cell.counts or column.state != "ran" else Text("no results", "yellow")
    if facts := list(filter(None, [column.chip, *sdk_versions(column)])):
        line.append(f" ({', '.join(facts)})", "dim")
    console.print(line, soft_wrap=True)

    reasons = Counter((result.status, result.message) for result in _worth_a_reason(column, cell))
    lines = [f"{n} {status}: {why}" for (status, why), n in reasons.most_common(_MOST_REASONS)]
    for text in filter(None, [column.reason, matrix.earlier(column), *lines]):
        console.print(Text(_indent(text)), soft_wrap=True)


def _worth_a_reason(column: Column, whole: Cell) -> Iterator[Result]:
    """Known failures; and skips, where they are all that a suite or the column has."""
    for tests in column.suites.values():
        statuses = {"xfailed"}
        if not any(result.good for result in tests.values()):
            statuses.add("skipped")
        if whole.verdict == "neither":
            statuses.add("unsupported")
        yield from (result for result in tests.values() if result.status in statuses)


def _indent(text: str) -> str:
    return textwrap.indent(text, "    ")
