"""Gathers stored results into a matrix."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kernelgrid.config import expected
from kernelgrid.config.project import Project
from kernelgrid.junit.parse import NotJUnit, OtherXML
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import in_order, merge
from kernelgrid.model.column import absent_column
from kernelgrid.model.results import Record
from kernelgrid.storage.many_files import Source, read_files
from kernelgrid.storage.own_files import is_merged_xml
from kernelgrid.storage.sources import read_sources, unreadable, xml_files


class Gathered(NamedTuple):
    matrix: Matrix
    records: list[Record]  # all that the files hold, which may be more than stands in the matrix


def gather(sources: Sequence[str], project: Project | None, run: str = "") -> Gathered:
    """Each source is PATH or ENV=PATH. None at all means reports/.

    `run` is the id of a run that has just ended.
    """
    if project and not sources:
        records, notes = _read_reports(project)
        return Gathered(_declared_columns(project, records, notes, run), records)
    records = read_sources(sources or (["reports"] if xml_files(Path("reports")) else []))
    expired = expected.expired(project.known) if project else []
    matrix = Matrix(merge(records), optional=_optional(project), expired_entries=expired)
    return Gathered(matrix, records)


def gather_project(project: Project) -> Matrix:
    return gather([], project).matrix


def _declared_columns(
    project: Project, records: list[Record], notes: list[str], run: str
) -> Matrix:
    """A column for each declared environment."""
    found = merge(records)
    gone = [name for name, one in found.items() if one.last_run.id and name not in project.envs]
    if gone:
        notes.append(f"left out, since matrix.toml no longer has them: {', '.join(gone)}")
    absent = [
        absent_column(name, env.claimed_evidence, env.vendor)
        for name, env in project.envs.items()
        if name not in found
    ]
    columns = in_order([*absent, *(column for column in found.values() if column.name not in gone)])
    unused = expected.unused(project.known, columns)
    by_name = {column.name: column for column in columns}
    return Matrix(by_name, run, notes, unused, _optional(project), expected.expired(project.known))


def _optional(project: Project | None) -> frozenset[str]:
    envs = project.envs if project else {}
    return frozenset(name for name, env in envs.items() if not env.required)


def _read_reports(project: Project) -> tuple[list[Record], list[str]]:
    """The records, and a note on each file that holds none."""
    sources: list[Source] = []
    for folder in sorted(project.reports.glob("*/")):
        paths = xml_files(folder)
        # A report that was written into a subfolder is made of the very files that lie here.
        paths = [path for path in paths if not is_merged_xml(path)] or paths
        sources += [(path, folder.name) for path in paths]
    records, notes = [], []
    for (path, env), reading in zip(sources, read_files(sources), strict=True):
        if not isinstance(reading, NotJUnit):
            records += reading
        elif isinstance(reading, OtherXML):
            notes.append(f"{path.relative_to(project.root)} is left out: {reading}")
        elif os.path.lexists(path):  # or else a run beside this one has just removed it
            records.append(unreadable(path, env, reading))
    return records, notes
