"""Gathers JUnit XML into the matrix, writes every view of it, and judges it."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text

from kernelgrid.base.errors import Exit
from kernelgrid.base.files import write_all
from kernelgrid.base.wording import suggest
from kernelgrid.config import expected
from kernelgrid.config.project import Project
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import in_order, merge
from kernelgrid.matrix.report import Report
from kernelgrid.model.results import Column
from kernelgrid.storage import matrix_data as data
from kernelgrid.storage.junit_writer import is_merged, merged
from kernelgrid.storage.sources import read_environment, read_sources, xml_files
from kernelgrid.views import badge, github, html, markdown, terminal
from kernelgrid.views.console import show


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Results hold no cycles, so scanning a million of them again and again would free nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@_no_garbage_collection()
def gather(sources: Sequence[str], project: Project | None, run: str = "") -> Matrix:
    """Each source is PATH or ENV=PATH. None at all means the project's reports/."""
    if sources:
        return Matrix(merge(read_sources(sources)), run)
    if not project:
        return Matrix(merge(read_sources(["reports"]) if xml_files(Path("reports")) else ()))
    folders = sorted(project.reports.glob("*/"))
    return _as_declared(
        merge(part for env in folders for part in read_environment(env)), project, run
    )


def _as_declared(found: dict[str, Column], project: Project, run: str) -> Matrix:
    gone = [name for name, column in found.items() if column.run and name not in project.envs]
    absent = [
        Column(name, "absent", env.claimed_evidence, vendor=env.vendor)
        for name, env in project.envs.items()
        if name not in found
    ]
    columns = in_order([*absent, *(column for column in found.values() if column.name not in gone)])
    matrix = Matrix({column.name: column for column in columns}, run)
    if gone:
        matrix.notes.append(f"left out, since matrix.toml no longer has them: {', '.join(gone)}")
    matrix.unused_entries = expected.unused(project.known, columns)
    return matrix


@_no_garbage_collection()
def publish(report: Report, out: Path) -> None:
    try:
        with github.commands_off():
            terminal.show_report(report)
    finally:  # also when a pipe to `head` has closed
        _write(report, out)


def _write(report: Report, out: Path) -> None:
    matrix = report.matrix
    xml = out / "junit.xml"
    if is_taken := xml.is_file() and not is_merged(xml):
        xml = out / "junit-merged.xml"
    badges = badge.render(matrix, out / "badges")
    write_all(
        {
            out / "matrix.json": data.render(matrix),
            out / "matrix.md": markdown.render(report),
            out / "index.html": html.render(report),
            xml: merged(matrix.columns.values()),
            **badges,
        }
    )
    badge.remove_others(out / "badges", badges)
    if is_taken:
        show(f"junit.xml is another tool's, so the merged XML is {xml}")
    show(f"Report: {out / 'index.html'}", wrap=False)


def publish_run(project: Project, run: str) -> None:
    publish(Report(gather([], project, run)), project.reports)


def write_next_baseline(matrix: Matrix, baseline: Matrix, out: Path) -> None:
    """What did not run this time keeps its old results, or a lost runner would erase them."""
    kept = {
        name: old
        for name, old in baseline.columns.items()
        if name in matrix.columns and old.suites and not matrix.columns[name].is_whole
    }
    write_all({out / "baseline.json": data.render(Matrix(matrix.columns | kept))})


def unmet(matrix: Matrix, required: Sequence[str]) -> list[str]:
    """What is wrong with the environments that had to run."""
    problems = []
    for name in required:
        if name not in matrix.columns:
            problems.append(f"{name} is required, but absent. {suggest(name, matrix.columns)}")
        elif (column := matrix.columns[name]).state != "ran":
            reason = f": {column.reason}" if column.reason else ""
            problems.append(f"{name} is required, but its state is {column.state}{reason}")
        elif matrix.totals[name].verdict == "neither":
            problems.append(f"{name} is required, but nothing passed in it")
    return problems


def gate(report: Report) -> Exit:
    """OK only if something passed, nothing is bad or has regressed, and there is no problem."""
    matrix, problems = report.matrix, report.problems
    verdicts = {cell.verdict for cell in matrix.totals.values()}
    if report.regressions:
        problems = [*problems, f"Regressions since the baseline: {report.regressions}"]
    with github.commands_off():
        for problem in problems:
            show(Text(problem, "red"))
    was_cut_short = any(column.state == "interrupted" for column in matrix.columns.values())
    if problems or was_cut_short or "bad" in verdicts:
        return Exit.FAILED
    if "good" not in verdicts:
        show(Text("Nothing passed.", "red"))
        return Exit.NOT_RUN
    return Exit.OK
