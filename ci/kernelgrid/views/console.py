"""The one console, set up so that what tests print stays plain text."""

from __future__ import annotations

import functools
import io
import os
import sys

from rich.console import Console
from rich.text import Text

from kernelgrid.matrix.matrix import Cell
from kernelgrid.model.results import BAD, GOOD

_LOG_WIDTH = 160  # a CI log has no width, and scrolls


@functools.cache
def console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    made = Console(markup=False, emoji=False, highlight=False)
    if not _has_a_width(made):
        made.width = _LOG_WIDTH
    return made


def show(text: str | Text, *, indent: int = 0, wrap: bool = True) -> None:
    """Wraps, with a hanging indent, where the width is known. A command to copy must not be."""
    out = console()
    lines = list((Text(text) if isinstance(text, str) else text).split(allow_blank=True))
    pieces = []
    for line in lines:
        parts = [line]
        if wrap and _has_a_width(out) and line.cell_len + indent > out.width:
            parts = list(line.wrap(out, max(20, out.width - indent - 2)))
        for number, part in enumerate(parts):
            part.rstrip()
            pieces.append(Text(" " * (indent + 2 * bool(number)) * bool(part)) + part)
    out.print(Text("\n").join(pieces), soft_wrap=True)


def counts(cell: Cell, separator: str = ", ") -> Text:
    parts = (Text(f"{count} {status}", _style(status, cell)) for status, count in cell.parts)
    return Text(separator).join(parts)


def _style(status: str, cell: Cell) -> str:
    if status in BAD:
        return "bold red"
    if status in GOOD:
        return "green" if cell.verdict == "good" else ""
    return "yellow" if status == "xfailed" else "dim"


def _has_a_width(out: Console) -> bool:
    return out.is_terminal or "COLUMNS" in os.environ
