"""Gathers JUnit XML into the matrix, and writes every view of it."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelgrid.config import Project
from kernelgrid.console import console
from kernelgrid.errors import Exit, UsageError
from kernelgrid.files import write_all
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.read import read
from kernelgrid.junit.write import document, suite_names
from kernelgrid.matrix import Matrix, merge, total
from kernelgrid.render import data, html, markdown, terminal
from kernelgrid.results import WHOLE_SUITE, Column, Result
from kernelgrid.store import Store
from kernelgrid.tomlfile import suggest


def gather(sources: Sequence[str], project: Project | None, run: str = "") -> Matrix:
    """Each source is PATH or ENV=PATH. None at all means the project's reports/."""
    if sources:
        parts = [part for source in sources for part in _read_source(source)]
    else:
        folder = project.reports if project else Path("reports")
        parts = [part for env in sorted(folder.glob("*/")) for part in _read_folder(env, "")]
    matrix = Matrix(merge(parts), run)
    if project and not sources:
        _arrange_as_declared(matrix, project)
    return matrix


def _read_source(source: str) -> Iterator[Column]:
    name, equals, pattern = source.partition("=")
    if not equals or Path(source).exists():
        name, pattern = "", source
    paths = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))
    if not paths:
        raise UsageError(f"{pattern}: no such file or folder")
    for path in map(Path, paths):
        yield from _read_folder(path, name) if path.is_dir() else _read_file(path, name, path.stem)


def _read_folder(folder: Path, name: str) -> Iterator[Column]:
    for journals in folder.rglob(".journal"):
        Store(journals.parent).recover()
    for path in sorted(folder.rglob("*.xml")):
        is_our_merge = path.name == "junit.xml" and path.with_name("matrix.json").exists()
        if path.is_file() and not is_our_merge:
            yield from _read_file(path, name, path.resolve().parent.name)


def _read_file(path: Path, name: str, default_name: str) -> list[Column]:
    try:
        parts = read(path, default_name)
    except NotJUnit as why:
        result = Result("error", f"{path} is not JUnit XML that can be read: {why}")
        parts = [Column(default_name, suites={path.stem: {WHOLE_SUITE: result}})]
    return [replace(part, name=name or part.name) for part in parts]


def _arrange_as_declared(matrix: Matrix, project: Project) -> None:
    declared = {
        name: matrix.columns.pop(name, Column(name, "absent", env.claimed_evidence))
        for name, env in project.envs.items()
    }
    if gone := [name for name, column in matrix.columns.items() if column.run]:
        matrix.notes.append(f"left out, since matrix.toml no longer has them: {', '.join(gone)}")
    matrix.columns = declared | {n: c for n, c in matrix.columns.items() if n not in gone}


def publish(matrix: Matrix, out: Path) -> None:
    terminal.show(matrix, console())
    suites = [(column, name) for column in matrix.columns.values() for name in suite_names(column)]
    write_all(
        {
            out / "matrix.json": data.render(matrix),
            out / "matrix.md": markdown.render(matrix),
            out / "index.html": html.render(matrix),
            out / "junit.xml": document(suites),
        }
    )
    console().print(f"Report: {out / 'index.html'}", soft_wrap=True)


def gate(matrix: Matrix, required: Sequence[str]) -> Exit:
    """OK only if something passed, nothing is bad, and each required environment really ran."""
    verdicts = {name: total(column).verdict for name, column in matrix.columns.items()}
    problems = []
    for name in required:
        if name not in matrix.columns:
            problems.append(f"{name} is required, but absent. {suggest(name, matrix.columns)}")
        elif (state := matrix.columns[name].state) != "ran":
            problems.append(f"{name} is required, but its state is {state}")
        elif verdicts[name] == "neither":
            problems.append(f"{name} is required, but nothing passed in it")
    for problem in problems:
        console().print(problem, style="red", soft_wrap=True)
    was_cut_short = any(column.state == "interrupted" for column in matrix.columns.values())
    if problems or was_cut_short or "bad" in verdicts.values():
        return Exit.FAILED
    if "good" not in verdicts.values():
        console().print("Nothing passed.", style="red")
        return Exit.NOT_RUN
    return Exit.OK
