"""matrix.md, and GitHub's step summary: the verdict, what is bad, and then the table."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator

from kernelgrid.base.wording import abbreviate, at_most
from kernelgrid.matrix.causes import Cause
from kernelgrid.matrix.cell import Cell, Verdict
from kernelgrid.matrix.headline import Headline, Level
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.news import Section
from kernelgrid.matrix.remarks import by_heading
from kernelgrid.matrix.report import Report
from kernelgrid.model.column import Column
from kernelgrid.model.words import State
from kernelgrid.views.rows import rows_of

COMMENT_LIMIT = 65_000  # bytes; a comment on a pull request holds 65,535
_SIGNATURE = "\n<!-- kernelgrid -->\n"  # by which we know the file for our own
_MARKS = {
    Verdict.DEVICE: ("✅", "passed on the device"),
    Verdict.ELSEWHERE: ("☑️", "passed, but not on a device"),
    Verdict.KNOWN: ("🔶", "known failures"),
    Verdict.OUTDATED: ("🕓", "from a run that no longer counts"),
    Verdict.NOT_SELECTED: ("⏸️", "not selected"),
    Verdict.BAD: ("❌", "bad"),
    Verdict.NOTHING: ("➖", "nothing passed"),  # noqa: RUF001
}
_BAD = _MARKS[Verdict.BAD][0]
_LEVELS = {Level.BAD: _BAD, Level.WARNING: "⚠️", Level.INCOMPLETE: "❔", Level.WELL: "🟢"}
_LONGEST = 400  # characters of one name or message


def render(report: Report, limit: int = COMMENT_LIMIT) -> str:
    """At most `limit` bytes, by listing fewer of everything."""
    room = limit - len(_SIGNATURE) - 1
    most = room // _LONGEST
    while room > 0:
        lines = "\n".join(_lines(report, most)).strip().split("\n")
        sizes = list(itertools.accumulate(len(line.encode(errors="replace")) + 1 for line in lines))
        if sizes[-1] <= room or most <= 1:
            return "\n".join(lines[: bisect.bisect(sizes, room)]) + "\n" + _SIGNATURE
        most = max(1, min(most // 2, most * room // sizes[-1]))
    return ""


def _lines(report: Report, most: int) -> Iterator[str]:
    matrix = report.matrix
    yield from _verdict(report.headline)
    yield from (f"{_BAD} {text(line)}\n" for line in at_most(report.problems, most))
    yield from (f"> ⚠️ {text(warning)}\n" for warning in matrix.warnings)
    yield from _section("Failures", _failures(report, most), most)
    yield from _news([section for section in report.news if _comes_first(section)], most)
    if matrix.reported:
        yield from _table(matrix, most)
    yield from _section("Environments", list(_remarks(matrix)), max(most, 50))
    yield from _news([section for section in report.news if not _comes_first(section)], most)
    if report.axis_hint:
        yield f"{text(report.axis_hint)}\n"
    for heading, remarks in by_heading(report.remarks).items():
        yield from _plain_section(text(heading), [remark.text for remark in remarks], most)
    known = [f"{len(c.findings)} x {text(c.headline)} ({text(c.where)})" for c in report.known]
    yield from _section("Known failures", known, most)
    yield from _plain_section("Weak tests", report.weak_lines, most)
    yield from _plain_section("Figures", report.figure_lines, most)


def _verdict(headline: Headline) -> Iterator[str]:
    clauses = "; ".join(text(point.text) for point in headline.concerns)
    yield f"{_LEVELS[headline.level]} **{f'{headline.opening} {clauses}'.rstrip()}.**\n"
    yield " · ".join(map(text, headline.notes)) + "\n"


def _comes_first(section: Section) -> bool:
    return section.is_alarm or section.is_warning


def _news(sections: list[Section], most: int) -> Iterator[str]:
    for section in sections:
        yield from _plain_section(section.heading, section.lines, most)


def _plain_section(heading: str, lines: list[str], most: int) -> Iterator[str]:
    """For lines that are not Markdown yet. Only those that are shown need escaping."""
    shown = list(map(text, at_most(lines, most)))
    return _section(heading, shown, len(shown))


def _section(heading: str, items: list[str], most: int) -> Iterator[str]:
    if items:
        yield from (f"**{heading}**\n", *(f"- {item}" for item in at_most(items, most)), "")


def _failures(report: Report, most: int) -> list[str]:
    """Those past `most` are only counted."""
    return [_failure(cause) if index < most else "" for index, cause in enumerate(report.causes)]


def _failure(cause: Cause) -> str:
    first = cause.findings[0]
    line = (
        f"{_BAD} {len(cause.findings)} {cause.status}: {text(cause.headline)} ({text(cause.where)})"
    )
    if first.result.location:
        line += f" at {text(str(first.result.location))}"
    if command := _code(cause.rerun):
        return f"{line}<br>{command} {cause.rerun_note}".rstrip()
    return f"{line}<br>{text(first.name)}"


def _table(matrix: Matrix, most: int) -> Iterator[str]:
    columns = matrix.reported
    yield _row(["", *(_head(matrix, column) for column in columns)])
    yield _row(["---"] * (len(columns) + 1))
    yield _row(["*evidence*", *map(_evidence, columns)])
    versions = ["<br>".join(map(text, column.last_run.sdk_versions)) for column in columns]
    if any(versions):
        yield _row(["*versions*", *versions])
    for suite, file, label, cells in rows_of(matrix, most):
        name = f"**{text(suite)}** {text(f'{file}::{label}' if file else label)}"
        yield _row([name, *(_cell(cells.get(column.name), column) for column in columns)])
    legend = " · ".join(f"{mark} {meaning}" for mark, meaning in _MARKS.values())
    yield f"\n{legend}\n"


def _head(matrix: Matrix, column: Column) -> str:
    return text(column.name) + ("<br>(not required)" if column.name in matrix.optional else "")


def _evidence(column: Column) -> str:
    if column.state is not State.RAN:
        return f"**{column.state.words}**"
    return column.evidence + (f"<br>{text(column.chip)}" if column.chip else "")


def _remarks(matrix: Matrix) -> Iterator[str]:
    for column in matrix.reported:
        if summary := matrix.totals[column.name].summary(column):
            yield f"{text(column.name)}: {summary}"
        if column.state is not State.RAN or column.reason:
            yield f"{text(column.name)}, {column.state.words}: {text(column.reason)}"
        if note := matrix.staleness_note(column):
            yield f"{text(column.name)}: {text(note)}"
    if matrix.absent:
        yield f"absent (declared, never reported): {text(abbreviate(matrix.absent, 12))}"


def text(value: str) -> str:
    """`value` as one line that Markdown, HTML and GitHub's own links leave alone."""
    line = " ".join(value.split())
    line = line if len(line) <= _LONGEST else f"{line[:_LONGEST]}…"
    line = re.sub(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])|^[#+-]", r"\\\g<0>", line)
    line = line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # A word joiner, so that nobody is mentioned, and no address or issue number becomes a link.
    return re.sub(r"@|:(?=//)|\bwww(?=\.)|#(?=\d)", r"\g<0>&#8288;", line)


def _code(command: str) -> str:
    if not command or len(command) > 2 * _LONGEST or "\n" in command:
        return ""
    return text(command) if re.search("[`<>]", command) else f"`{command}`"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: Cell | None, column: Column) -> str:
    if cell is None:
        return ""
    counts = ", ".join(words for words, _ in cell.parts(column.evidence))
    return f"{_MARKS[cell.verdict][0]} {counts}"
