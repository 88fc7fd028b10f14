"""An SVG badge for each environment. Only a pass on the device is green."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection
from html import escape
from pathlib import Path

from kernelgrid.matrix.matrix import Cell, Matrix
from kernelgrid.model.results import BAD, GOOD, Column, UniqueIds

_OPENING = '<svg xmlns="http://www.w3.org/2000/svg" class="kernelgrid"'
_GREEN, _BLUE, _RED, _GREY = "#1a7f37", "#2f6aa8", "#cf222e", "#6e7781"
_LETTER, _MARGIN = 6.6, 6


def render(matrix: Matrix, folder: Path) -> dict[Path, str]:
    unique = UniqueIds()  # someone else's column can have any name
    safe = {name: re.sub(r"^\.|[^\w.+-]", "_", name)[:60] for name in matrix.columns}
    return {
        folder / f"{unique(safe[name]).replace(' #', '~')}.svg": _badge(column, matrix.totals[name])
        for name, column in matrix.columns.items()
    }


def remove_others(folder: Path, current: Collection[Path]) -> None:
    """The badge of a column that has gone would stay green for ever."""
    for path in set(folder.glob("*.svg")).difference(current):
        with contextlib.suppress(OSError):
            if path.read_bytes().startswith(_OPENING.encode()):
                path.unlink()


def _verdict(column: Column, cell: Cell) -> tuple[str, str]:
    good, bad = (sum(cell.counts[status] for status in kind) for kind in (GOOD, BAD))
    if column.state != "ran":
        return column.state, _GREY if column.state in ("no-device", "absent") and not bad else _RED
    if bad:
        return f"{bad} bad, {good} passed · {column.evidence}", _RED
    if not good:
        return "nothing passed", _GREY
    known = f", {cell.counts['xfailed']} xfailed" if cell.counts["xfailed"] else ""
    evidence = " + ".join(dict.fromkeys([column.evidence, cell.evidence]))
    return f"{good} passed{known} · {evidence}", _GREEN if evidence == "device" else _BLUE


def _badge(column: Column, cell: Cell) -> str:
    verdict, colour = _verdict(column, cell)
    parts, x = [], 0
    for label, fill in ((column.name, "#444c56"), (verdict, colour)):
        length = round(len(label) * _LETTER)
        parts.append(
            f'<rect x="{x}" width="{length + 2 * _MARGIN}" height="20" fill="{fill}"/>'
            f'<text x="{x + _MARGIN}" y="14" textLength="{length}">{escape(label)}</text>'
        )
        x += length + 2 * _MARGIN
    title = escape(f"{column.name}: {verdict}")
    return (
        f'{_OPENING} width="{x}" height="20" role="img" aria-label="{title}"><title>{title}</title>'
        f'<clipPath id="round"><rect width="{x}" height="20" rx="3"/></clipPath>'
        '<g clip-path="url(#round)" fill="#fff" font-size="11" '
        f'font-family="Verdana,DejaVu Sans,sans-serif">{"".join(parts)}</g></svg>\n'
    )
