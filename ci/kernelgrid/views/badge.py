"""An SVG badge for each environment. Only a pass on the device is green."""

from __future__ import annotations

import re
from html import escape

from kernelgrid.base.wording import abbreviate
from kernelgrid.matrix import last_results
from kernelgrid.matrix.cell import Cell, Verdict
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.model.column import Column
from kernelgrid.model.test_ids import UniqueIds
from kernelgrid.model.words import Evidence, State

_OPENING = '<svg xmlns="http://www.w3.org/2000/svg" class="kernelgrid"'
_COLOURS = {
    Verdict.BAD: "#cf222e",
    Verdict.OUTDATED: "#6e7781",
    Verdict.NOT_SELECTED: "#6e7781",
    Verdict.KNOWN: "#9a6700",
    Verdict.ELSEWHERE: "#2f6aa8",
    Verdict.DEVICE: "#1a7f37",
    Verdict.NOTHING: "#6e7781",
}
_LETTER, _MARGIN = 6.6, 6


def render(matrix: Matrix) -> dict[str, str]:
    """The badges, by the names of their files."""
    unique = UniqueIds()  # someone else's column can have any name
    badges = {}
    for name, column in matrix.columns.items():
        safe = unique(re.sub(r"^\.|[^\w.+-]", "_", name)[:60]).replace(" #", "~")
        badges[f"{safe}.svg"] = _badge(column, matrix.totals[name])
    return badges


def _verdict(column: Column, cell: Cell) -> Verdict:
    if column.state in (State.NO_DEVICE, State.ABSENT, State.NOT_SELECTED):
        return Verdict.BAD if cell.verdict is Verdict.BAD else Verdict.NOTHING
    if column.state is not State.RAN or cell.verdict is Verdict.BAD:
        return Verdict.BAD
    return Verdict.NOT_SELECTED if column.last_run.not_selected else cell.verdict


def _summary(column: Column, cell: Cell) -> str:
    if column.state is State.NOT_SELECTED:
        return f"not selected{_last_result(column)}"
    summary = _counts(column, cell)
    if suites := column.last_run.not_selected:
        summary += f"; {abbreviate(suites, 2)} not selected{_last_result(column)}"
    return summary


def _last_result(column: Column) -> str:
    """With a date, since a badge is seen long after it was made."""
    results = [result for _, _, result in column.notable_results() if result.is_not_selected]
    if not results:
        return ""
    day = min(result.run.started[:10] for result in results)
    return f" (last: {', '.join(filter(None, [last_results.count(results), day]))})"


def _counts(column: Column, cell: Cell) -> str:
    if column.state is not State.RAN:
        return str(column.state)
    counts = {
        "bad": cell.count(Verdict.BAD),
        "passed": cell.passes,
        "xfailed": cell.count(Verdict.KNOWN),
        "outdated": cell.count(Verdict.OUTDATED),
    }
    if not (counts["bad"] or counts["passed"] or counts["outdated"]):
        return "nothing passed"
    parts = {word: f"{count} {word}" for word, count in counts.items() if count}
    if cell.summary(column):
        return ", ".join({**parts, "passed": cell.summary(column)}.values())
    words = ", ".join(parts.values())
    shown = {kind.evidence for kind in cell.kinds if kind.status.is_good} or {column.evidence}
    return f"{words} · {' + '.join(evidence for evidence in Evidence if evidence in shown)}"


def _badge(column: Column, cell: Cell) -> str:
    summary, colour = _summary(column, cell), _COLOURS[_verdict(column, cell)]
    parts, x = [], 0
    for label, fill in ((column.name, "#444c56"), (summary, colour)):
        length = round(len(label) * _LETTER)
        parts.append(
            f'<rect x="{x}" width="{length + 2 * _MARGIN}" height="20" fill="{fill}"/>'
            f'<text x="{x + _MARGIN}" y="14" textLength="{length}">{escape(label)}</text>'
        )
        x += length + 2 * _MARGIN
    title = escape(f"{column.name}: {summary}")
    return (
        f'{_OPENING} width="{x}" height="20" role="img" aria-label="{title}"><title>{title}</title>'
        f'<clipPath id="round"><rect width="{x}" height="20" rx="3"/></clipPath>'
        '<g clip-path="url(#round)" fill="#fff" font-size="11" '
        f'font-family="Verdana,DejaVu Sans,sans-serif">{"".join(parts)}</g></svg>\n'
    )
