"""The matrix in a terminal: the verdict, then failures, so that the table stays on the screen."""

from __future__ import annotations

import itertools
import string
from collections import Counter
from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from kernelgrid.base.wording import at_most
from kernelgrid.matrix.cell import Cell, Verdict
from kernelgrid.matrix.headline import Headline, Level
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.news import Section
from kernelgrid.matrix.remarks import by_heading
from kernelgrid.matrix.report import Report
from kernelgrid.model.column import Column
from kernelgrid.model.results import Result
from kernelgrid.model.words import State, Status
from kernelgrid.views.console import STYLES, console, counts, show
from kernelgrid.views.rows import Row, rows_of
from kernelgrid.views.terminal_failures import show_failures

_MOST_ROWS = 50
_MOST_REASONS, _MOST_NEWS = 8, 12
_NAME_WIDTH = 24  # the least that is left for the names of rows
_KEYS = string.ascii_letters + string.digits
_ONE_SCREEN = 20  # lines
_LEVELS = {
    Level.BAD: "bold red",
    Level.WARNING: "bold yellow",
    Level.INCOMPLETE: "bold",
    Level.WELL: "bold green",
}
_MARKS = {
    Verdict.DEVICE: ("D", "passed on the device"),
    Verdict.ELSEWHERE: ("+", "passed elsewhere"),
    Verdict.BAD: ("F", "bad"),
    Verdict.KNOWN: ("x", "known failures"),
    Verdict.OUTDATED: ("o", "outdated"),
    Verdict.NOT_SELECTED: (".", "not selected"),
    Verdict.NOTHING: ("-", "none ran"),
}


def show_report(report: Report) -> None:
    matrix = report.matrix
    show(_verdict(report.headline))
    show(Text("\n".join(report.headline.notes) + "\n", "dim"), indent=2)
    show_failures(report)
    show_news(report.news, _MOST_NEWS)
    if report.axis_hint:
        show(Text(f"{report.axis_hint}\n", "dim"))
    for heading, remarks in by_heading(report.remarks).items():
        _show_lines(Text(heading, "bold"), [remark.text for remark in remarks], _MOST_NEWS)
    if report.figure_lines:
        _show_lines(Text("Figures", "bold"), report.figure_lines, _MOST_NEWS)
    if report.weak_lines:
        _show_lines(Text("Weak tests", "bold yellow"), report.weak_lines, _MOST_NEWS)
    rows = rows_of(matrix, _MOST_ROWS)
    if _width_with_counts(rows, matrix.reported) <= console().width:
        console().print(_table(rows, matrix.reported) if matrix.reported else "No results.")
        for column in matrix.reported:
            _show_column(matrix, column, "")
    else:
        _show_grids(matrix, rows)
    if matrix.absent:
        show(Text(f"absent (declared, never reported): {', '.join(matrix.absent)}", "dim"))
    for entry in matrix.unused_entries:
        show(Text(f"expected.toml has an entry that matches nothing: {entry}", "yellow"))
    for warning in matrix.warnings:
        show(Text(warning, "yellow"))
    if report.causes or report.news or len(rows) + len(matrix.reported) > _ONE_SCREEN:
        show(Text("\n") + _verdict(report.headline))  # the first has left the screen


def _verdict(headline: Headline) -> Text:
    return Text(headline.sentence, _LEVELS[headline.level])


def show_news(news: list[Section], most: int) -> None:
    for section in news:
        colour = "red" if section.is_alarm else "yellow" if section.is_warning else ""
        _show_lines(Text(section.heading, f"bold {colour}"), section.lines, most)


def _show_lines(heading: Text, lines: list[str], most: int) -> None:
    show(heading)
    show("\n".join(at_most(lines, most)) + "\n", indent=4)


def _heading(row: Row) -> str:
    return f"{row.suite} {row.file}".rstrip()


def _width_with_counts(rows: list[Row], columns: list[Column]) -> int:
    names = max((cell_len(row.label) + 1 for row in rows), default=0)
    return min(names, _NAME_WIDTH) + sum(_width(rows, column) + 1 for column in columns) + 2


def _width(rows: list[Row], column: Column) -> int:
    texts = [_head(column), *(_cell(row.cells.get(column.name), column) for row in rows)]
    return max(cell_len(line) for text in texts for line in text.plain.splitlines())


def _table(rows: list[Row], columns: list[Column]) -> Table:
    widths = [_width(rows, column) for column in columns]
    names = max((cell_len(row.label) + 1 for row in rows), default=0)
    is_roomy = names + sum(widths) + 3 * len(widths) + 2 <= console().width
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1 if is_roomy else 0))
    grid.add_column(overflow="fold")
    for column in columns:
        grid.add_column(_head(column), no_wrap=True)
    for heading, named in itertools.groupby(rows, _heading):
        grid.add_row(Text(heading, "bold"))
        for _, _, label, cells in named:
            grid.add_row(Text(f" {label}"), *(_cell(cells.get(c.name), c) for c in columns))
    return grid


def _head(column: Column) -> Text:
    if column.state is State.RAN:
        return Text.assemble(column.name, "\n", (str(column.evidence), "dim"))
    return Text.assemble(column.name, "\n", _state(column))


def _state(column: Column) -> Text:
    return Text(column.state.words, "dim" if column.state is State.NOT_SELECTED else "red")


def _cell(cell: Cell | None, column: Column) -> Text:
    return counts(cell, column.evidence, "\n") if cell else Text("-", "dim")


def _show_grids(matrix: Matrix, rows: list[Row]) -> None:
    """A mark for each cell, where counts would not fit. A letter stands for each environment."""
    width = console().width
    at_once = max(1, min(len(_KEYS), (width - _NAME_WIDTH) // 2))
    for start in range(0, len(matrix.reported), at_once):
        columns = matrix.reported[start : start + at_once]
        theirs = [row for row in rows if any(column.name in row.cells for column in columns)]
        longest = max((cell_len(row.label) + 1 for row in theirs), default=0)
        room = min(longest, max(_NAME_WIDTH, min(width, 80) - 2 * len(columns)))
        show(Text(f"{'':{room}} {' '.join(_KEYS[: len(columns)])}", "bold"), wrap=False)
        for heading, named in itertools.groupby(theirs, _heading):
            show(Text(heading, "bold"))
            for _, _, label, cells in named:
                line = Text(f" {label}" if len(label) < room else f" …{label[2 - room :]}")
                line.truncate(room, pad=True)
                marks = (
                    _mark(cells[c.name].verdict) if c.name in cells else Text(" ") for c in columns
                )
                show(Text(" ").join([line, *marks]), wrap=False)
        legend = (_mark(verdict) + f" {meaning}" for verdict, (_, meaning) in _MARKS.items())
        show(Text.assemble("\n", Text(", ").join(legend), "\n"))
        for key, column in zip(_KEYS, columns, strict=False):
            _show_column(matrix, column, key)
        show("")


def _mark(verdict: Verdict) -> Text:
    return Text(_MARKS[verdict][0], STYLES[verdict])


def _show_column(matrix: Matrix, column: Column, key: str) -> None:
    """A column's totals, and what there is to say of it. `key` is its letter in a grid."""
    cell = matrix.totals[column.name]
    parts = [] if column.state is State.RAN else [_state(column)]
    if cell.kinds and column.state is not State.NOT_SELECTED:
        parts.append(counts(cell, column.evidence))
    line = Text.assemble((f"{key} {column.name}".lstrip(), "bold"), ": ")
    line += Text(", ").join(parts) or Text("no results", "yellow")
    evidence = str(column.evidence) if key and cell.kinds else ""  # a grid has no room for it
    optional = "not required" if column.name in matrix.optional else ""
    if facts := list(
        filter(None, [optional, evidence, column.chip, *column.last_run.sdk_versions])
    ):
        line.append(f" ({', '.join(facts)})", "dim")
    show(line)

    reasons = Counter((result.status, result.message) for result in _worth_a_reason(column, cell))
    lines = [f"{n} {status}: {why}" for (status, why), n in reasons.most_common(_MOST_REASONS)]
    for text in filter(
        None, [cell.summary(column), column.reason, matrix.staleness_note(column), *lines]
    ):
        show(text, indent=4)


def _worth_a_reason(column: Column, total: Cell) -> Iterator[Result]:
    """Known failures; and skips, where they are all that a suite or the column has."""
    for suite, tests in column.suites.items():
        if column.leaves_out(suite):
            continue
        statuses = {Status.XFAILED}
        if not any(result.status.is_good for result in tests.values()):
            statuses.add(Status.SKIPPED)
        if not total.passes and total.verdict is not Verdict.BAD:
            statuses.add(Status.UNSUPPORTED)
        yield from (one for one in column.notable[suite].values() if one.status in statuses)
