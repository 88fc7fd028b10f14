"""One test in one environment, with a line for each kept run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from kernelgrid.matrix.run_changes import day
from kernelgrid.model.history import Point
from kernelgrid.model.timing import in_words
from kernelgrid.model.words import Status
from kernelgrid.views.console import show

_LATEST = 8  # runs, which are always shown
_MOST_CHANGES = 5  # that are shown before those


def style_of(status: Status) -> str:
    if status.is_bad:
        return "red"
    return {Status.PASSED: "green", Status.FLAKY: "yellow", Status.XFAILED: "yellow"}.get(
        status, ""
    )


def duration(seconds: float) -> str:
    if seconds < 0.1:
        return f"{seconds * 1e3:.0f} ms"
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"


def share(budget: float) -> str:
    return f"{budget:.0%}" if budget < 10 else f"{budget:.4g}x"


def _status(point: Point) -> str:
    attempts = point.passes + point.failures
    if attempts > 1:
        return f"{point.status} ({point.passes} of {attempts} passed)"
    return f"{point.status} ({point.listed_status})" if point.listed_status else str(point.status)


_COLUMNS: dict[str, Callable[[Point], str]] = {
    "started (UTC)": lambda point: day(point.run).removesuffix(" UTC"),
    "commit": lambda point: point.run.commit,
    "status": _status,
    "budget": lambda point: "" if point.budget is None else share(point.budget),
    "time": lambda point: duration(point.seconds) if point.status.has_run else "",
    "kernel": lambda point: in_words(point.microseconds) if point.microseconds else "",
    "SDK": lambda point: ", ".join(point.run.sdk_versions),
    "ran on": lambda point: _ran_on(point) if point.status.has_run else "",
}


def _ran_on(point: Point) -> str:
    return f"{point.evidence} ({point.run.chip})" if point.run.chip else str(point.evidence)


def show_runs(points: Sequence[Point], *, is_whole: bool) -> None:
    """Oldest first. A column that would be empty is left out."""
    shown = range(len(points)) if is_whole else _worth_a_line(points)
    cells = {name: [cell(points[i]) for i in shown] for name, cell in _COLUMNS.items()}
    if len(set(filter(None, cells["ran on"]))) < 2:
        del cells["ran on"]
    cells = {name: texts for name, texts in cells.items() if any(texts)}
    widths = {name: max(map(cell_len, [name, *texts])) + 2 for name, texts in cells.items()}
    lines = [Text("".join(set_cell_size(name, width) for name, width in widths.items()), "dim")]
    for row, index in enumerate(shown):
        if row and (gap := index - shown[row - 1] - 1):
            lines.append(Text(f"... {gap} more (--all shows them)", "dim"))
        styles = {"status": style_of(points[index].status)}
        parts = ((set_cell_size(cells[n][row], widths[n]), styles.get(n, "")) for n in cells)
        lines.append(Text.assemble(*parts))
    show(Text("\n").join(lines), indent=4, wrap=False)


def _worth_a_line(points: Sequence[Point]) -> list[int]:
    """The first, the latest, and both sides of the last changes of status and of the SDK."""
    shown = {0, *range(max(0, len(points) - _LATEST), len(points))}
    for of in (_COLUMNS["SDK"], lambda point: point.status):
        values = list(map(of, points))
        changes = [i for i in range(1, len(points)) if values[i] != values[i - 1]]
        shown.update(i - back for i in changes[-_MOST_CHANGES:] for back in (0, 1))
    shown.update([i + 1 for i in shown if i + 2 in shown])  # a gap of one would take a line too
    return sorted(shown)
