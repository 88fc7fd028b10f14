"""matrix.md, and GitHub's step summary: what is bad first, then the table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from kernelgrid.base.wording import at_most
from kernelgrid.matrix.matrix import Cell, Matrix, sdk_versions, some
from kernelgrid.matrix.report import Report
from kernelgrid.model.results import Column
from kernelgrid.views import rows as table

COMMENT_LIMIT = 65_000  # bytes; a comment on a pull request holds 65,535
_MARKS = {"device": "✅", "good": "☑️", "bad": "❌", "neither": "➖"}  # noqa: RUF001
_LEGEND = "{device} passed on the device · {good} passed, but not on a device · {bad} bad · {neither} nothing passed"  # noqa: E501
_LONGEST = 400  # characters of one name or message


def render(report: Report, limit: int = COMMENT_LIMIT) -> str:
    """At most `limit` bytes, by listing fewer of everything."""
    most = limit // 400
    while True:
        page = "\n".join(_lines(report, most)).strip() + "\n"
        if (size := len(page.encode(errors="replace"))) <= limit:
            return page
        if most <= 1:
            return page.encode(errors="replace")[:limit].rpartition(b"\n")[0].decode()
        most = max(1, min(most // 2, most * limit // size))


def _lines(report: Report, most: int) -> Iterator[str]:
    matrix = report.matrix
    yield from (f"{_MARKS['bad']} {text(line)}\n" for line in at_most(report.problems, most))
    yield from (f"> ⚠️ {text(warning)}\n" for warning in matrix.warnings)
    yield from _section("Failures", _failures(report, most), most)
    for heading, lines in report.news.items():
        if heading.startswith("Regressions"):
            yield from _section(heading, [text(line) for line in at_most(lines, most)], most + 1)
    if matrix.reported:
        yield from _table(matrix, most)
    yield from _section("Environments", list(_remarks(matrix)), max(most, 50))
    for heading, lines in report.news.items():
        if not heading.startswith("Regressions"):
            yield from _section(heading, [text(line) for line in at_most(lines, most)], most + 1)
    known = [f"{len(c.findings)} x {text(c.headline)} ({text(c.where)})" for c in report.known]
    yield from _section("Known failures", known, most)


def _section(heading: str, items: list[str], most: int) -> Iterator[str]:
    if items:
        yield from (f"**{heading}**\n", *(f"- {item}" for item in at_most(items, most)), "")


def _failures(report: Report, most: int) -> list[str]:
    items = [""] * len(report.causes)  # those past `most` are only counted
    for index, cause in enumerate(report.causes[:most]):
        first = cause.findings[0]
        items[index] = (
            f"{_MARKS['bad']} {len(cause.findings)} {cause.status}: {text(cause.headline)} "
            f"({text(cause.where)})<br>{_code(first.rerun) or text(first.name)}"
        )
    return items


def _table(matrix: Matrix, most: int) -> Iterator[str]:
    columns = matrix.reported
    yield _row(["", *(text(column.name) for column in columns)])
    yield _row(["---"] * (len(columns) + 1))
    yield _row(["*evidence*", *map(_evidence, columns)])
    if any(map(sdk_versions, columns)):
        yield _row(["*versions*", *("<br>".join(map(text, sdk_versions(c))) for c in columns)])
    for suite, file, label, cells in table.rows(matrix, most):
        name = f"**{text(suite)}** {text(f'{file}::{label}' if file else label)}"
        yield _row([name, *(_cell(cells.get(column.name), column) for column in columns)])
    yield f"\n{_LEGEND.format_map(_MARKS)}\n"


def _evidence(column: Column) -> str:
    if column.state != "ran":
        return f"**{column.state}**"
    return column.evidence + (f"<br>{text(column.chip)}" if column.chip else "")


def _remarks(matrix: Matrix) -> Iterator[str]:
    for column in matrix.reported:
        if column.state != "ran" or column.reason:
            yield f"{text(column.name)}, {column.state}: {text(column.reason)}"
        if earlier := matrix.earlier(column):
            yield f"{text(column.name)}: {earlier}"
    if matrix.absent:
        yield f"absent (declared, never reported): {text(some(matrix.absent, 12))}"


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
    on_device = cell.verdict == "good" and cell.evidence == "device"
    weaker = f" ({cell.evidence})" if cell.evidence != column.evidence else ""
    return f"{_MARKS['device' if on_device else cell.verdict]} {cell}{weaker}"
