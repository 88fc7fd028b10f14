"""matrix.md."""

from __future__ import annotations

import re
from collections.abc import Iterable

from kernelgrid.matrix import Cell, Matrix, sdk_versions

MARKS = {"good": "✅", "bad": "❌", "neither": "➖"}  # noqa: RUF001


def render(matrix: Matrix) -> str:
    columns = matrix.reported
    lines = [
        _row(["", *(text(column.name) for column in columns)]),
        _row(["---"] * (len(columns) + 1)),
        _row(["*evidence*", *(text(column.evidence) for column in columns)]),
        _row(["*state*", *(text(column.state) for column in columns)]),
        _row(["*versions*", *(text(", ".join(sdk_versions(column))) for column in columns)]),
    ]
    for suite, rows in matrix.rows().items():
        for row, cells in rows.items():
            name = f"**{text(suite)}** {text(row)}"
            lines.append(_row([name, *(_cell(cells.get(column.name)) for column in columns)]))
    lines.append("")
    for column in matrix.columns.values():
        if column.state != "ran" or column.reason:
            lines.append(f"- **{text(column.name)}**, {text(column.state)}: {text(column.reason)}")
        if earlier := matrix.earlier(column):
            lines.append(f"- **{text(column.name)}**: {earlier}")
    return "\n".join([*lines, *(f"- {text(note)}" for note in matrix.notes)]).rstrip() + "\n"


def text(value: str) -> str:
    """`value` as one line that Markdown and HTML leave alone."""
    escaped = re.sub(
        r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(value.split())
    )
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: Cell | None) -> str:
    if cell is None:
        return ""
    return f"{MARKS[cell.verdict]} {cell}" + (f" ({cell.evidence})" if cell.evidence else "")
