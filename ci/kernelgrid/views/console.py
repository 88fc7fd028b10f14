"""The one console. What tests print stays plain text, and a reader who has gone stops nothing."""

from __future__ import annotations

import functools
import io
import os
import sys

from rich.console import Console
from rich.text import Text

from kernelgrid.matrix.cell import Cell, Verdict
from kernelgrid.model.words import Evidence

_LOG_WIDTH = 160  # a CI log has no width, and scrolls

STYLES = {
    Verdict.BAD: "bold red",
    Verdict.OUTDATED: "yellow",
    Verdict.NOT_SELECTED: "dim",
    Verdict.KNOWN: "yellow",
    Verdict.ELSEWHERE: "green",
    Verdict.DEVICE: "bold green",
    Verdict.NOTHING: "dim",
}


class _Stdout(io.StringIO):
    """Passes text on to stdout, until its pipe is closed or its disk is full."""

    def write(self, text: str) -> int:
        try:
            print(text, end="", flush=True)
        except OSError:
            # Also for what is still buffered, on which Python would fail as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return len(text)

    def isatty(self) -> bool:
        return bool(sys.stdout) and sys.stdout.isatty()


@functools.cache
def console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    made = Console(file=_Stdout(), markup=False, emoji=False, highlight=False)
    if not _has_a_width(made):
        made.width = _LOG_WIDTH
    return made


def write_line(line: str) -> None:
    """Just as it is, for a program to read."""
    _Stdout().write(f"{line}\n")


def show(text: str | Text, *, indent: int = 0, wrap: bool = True) -> None:
    """Wraps, with a hanging indent, where the width is known. A command to copy must not be."""
    out = console()
    pieces = []
    for line in (Text(text) if isinstance(text, str) else text).split(allow_blank=True):
        parts = [line]
        if wrap and _has_a_width(out) and line.cell_len + indent > out.width:
            parts = list(line.wrap(out, max(20, out.width - indent - 2)))
        for number, part in enumerate(parts):
            part.rstrip()
            if part:
                part.pad_left(indent + 2 if number else indent)
            pieces.append(part)
    out.print(Text("\n").join(pieces), soft_wrap=True)


def counts(cell: Cell, claimed: Evidence, separator: str = ", ") -> Text:
    """`claimed` is the evidence of the cell's column. Beside a failure, a pass is not green."""
    parts = []
    for words, verdict in cell.parts(claimed):
        is_lesser = cell.verdict is Verdict.BAD and verdict in (Verdict.DEVICE, Verdict.ELSEWHERE)
        parts.append(Text(words, "" if is_lesser else STYLES[verdict]))
    return Text(separator).join(parts)


def _has_a_width(out: Console) -> bool:
    return out.is_terminal or "COLUMNS" in os.environ
