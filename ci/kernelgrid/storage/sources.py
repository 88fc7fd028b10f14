"""Finds and reads the files that `report` is given. It writes nothing."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.text import printable
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.model.results import Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import State, Status
from kernelgrid.storage import journal_folder
from kernelgrid.storage.history_folder import FOLDER_NAME as HISTORY
from kernelgrid.storage.many_files import read_files
from kernelgrid.storage.own_files import is_merged_xml
from kernelgrid.storage.run_folder import KILLED, RunFolder

# Names that tools give to their files, which say nothing of where the tests ran.
_TOOLS_NAME = re.compile(
    r"TEST-.*|(?i:junit|pytest|ctest|output|(test.?)?(result|report|detail)s?)"
)


@dataclass(frozen=True)
class _File:
    path: Path  # or the folder of a killed run's journals
    env: str  # as the user has named its column, if they have
    is_named: bool  # as opposed to found in a folder


def read_sources(sources: Sequence[str]) -> list[Record]:
    """Each source is PATH or ENV=PATH, where PATH is a file, a folder or a glob."""
    files: list[_File] = []
    records: list[Record] = []
    for source in sources:
        env, pattern, paths = _expand(source)
        if not paths and not (env and sources[1:]):
            raise UsageError(f"{pattern or source}: no such file or folder")
        for path in paths or [Path(pattern)]:
            found = _files_at(path)
            files += [_File(file, env, is_named=file == path) for file in found]
            if not found and path.name != HISTORY:
                records.append(
                    trouble(
                        env or os.path.basename(os.path.realpath(path)),
                        "tests",
                        f"no XML file at {path}",
                    )
                )

    own_names: dict[str, str] = {}
    merges: dict[_File, list[Record]] = {}
    others: dict[_File, list[Record]] = {}
    for file, held in _read(files):
        group = merges if not file.is_named and is_merged_xml(file.path) else others
        group[file] = [_renamed(one, file, own_names) for one in held]
    records += itertools.chain(*others.values())
    for file, merged in merges.items():
        records += _not_in_other_files(merged, file.path.parent, others)
    return records


def histories_among(sources: Sequence[str]) -> list[Path]:
    """The history folders in the sources, but for those whose column has been renamed."""
    paths = [path for env, _, paths in map(_expand, sources) if not env for path in paths]
    below = (found for path in filter(os.path.isdir, paths) for found in path.rglob(f"{HISTORY}/"))
    return [*(path for path in paths if path.name == HISTORY), *below]


def xml_files(folder: Path) -> list[Path]:
    """A link that leads nowhere is among them, so that the lost results show."""
    paths = folder.rglob("*.xml") if os.path.isdir(folder) else ()
    return [path for path in sorted(paths) if not os.path.isdir(path)]


def trouble(env: str, suite: str, message: str) -> Record:
    """A bad result that stands for a file which cannot be read."""
    run = Run(printable(env))
    fault = Result(Status.ERROR, printable(message), run=run)
    return Record(run, {printable(suite): {WHOLE_SUITE: fault}})


def unreadable(path: Path, env: str, why: NotJUnit) -> Record:
    return trouble(env, path.stem, f"{path} is not JUnit XML that can be read: {why}")


def _files_at(path: Path) -> list[Path]:
    if os.path.isdir(path):
        return [*xml_files(path), *_left_journals(path)]
    return [path] if os.path.isfile(path) else []


def _left_journals(folder: Path) -> list[Path]:
    parents = dict.fromkeys(path.parent for path in journal_folder.among(folder.rglob(".*")))
    return [path for parent in parents for path in RunFolder(parent).left_journals()]


def _read(files: list[_File]) -> Iterator[tuple[_File, list[Record]]]:
    names = _column_names([file for file in files if not file.env])
    envs = {file: printable(file.env or names[file.path]) for file in files}
    xml = [file for file in envs if not os.path.isdir(file.path)]
    readings = dict(zip(xml, read_files([(file.path, envs[file]) for file in xml]), strict=True))
    for file, env in envs.items():
        reading = readings.pop(file, None)
        if reading is None:
            ledger = journal_folder.read(file.path)
            yield file, [ledger.record(KILLED)] if ledger else []
        elif isinstance(reading, NotJUnit):
            yield file, [unreadable(file.path, env, reading)]
        elif file.is_named:  # whoever names one file of a run does not miss the others
            yield file, [replace(record, listed=()) for record in reading]
        else:
            yield file, reading


def _renamed(record: Record, file: _File, own_names: dict[str, str]) -> Record:
    """Under the user's name for its column. `own_names` has what each such name stands for."""
    run = record.run
    if not file.env:
        return record
    if run.id and own_names.setdefault(file.env, run.env) != run.env:
        raise UsageError(
            f"{file.env}={file.path} would mix {own_names[file.env]} and {run.env} in one column. "
            f"Leave out {file.env}=, since kernelgrid's own files know their environment."
        )
    if file.env == run.env:
        return record
    return record.with_run(replace(run, env=file.env, template="", axes={}))


def _not_in_other_files(
    merged: list[Record], folder: Path, others: dict[_File, list[Record]]
) -> list[Record]:
    """Of a merged file that lay in `folder`, the runs that only it has.

    It is often an earlier report on those very files, and would bring back what they replaced.
    """
    present = {
        (record.run.env, record.run.id, record.run.shard)
        for file, records in others.items()
        for record in records
        if record.run.id or file.path.is_relative_to(folder)  # other tools' runs have no id
    }
    return [
        record
        for record in merged
        if (record.run.env, record.run.id, record.run.shard) not in present
        and not (others and record.run.state is State.ABSENT)
    ]


def _expand(source: str) -> tuple[str, str, list[Path]]:
    env, equals, pattern = source.partition("=")
    if not (equals and pattern) or os.path.exists(source):
        env, pattern = "", source
    paths = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
    return printable(env), pattern, list(map(Path, paths))


def _column_names(files: list[_File]) -> dict[Path, str]:
    """A file's own name where that is telling; or else enough of its folder's path to be so."""
    named = {file.path.resolve() for file in files if file.is_named}
    stems_differ = len({path.stem for path in named}) == len(named)
    folders = {file.path: file.path.absolute().parent.resolve().parts for file in files}
    endings = Counter(parts[i:] for parts in set(folders.values()) for i in range(len(parts)))
    names = {}
    for file in files:
        parts = folders[file.path]
        is_telling = stems_differ and not _TOOLS_NAME.fullmatch(file.path.stem)
        if file.is_named and (is_telling or parts == Path.cwd().parts):
            names[file.path] = file.path.stem
        else:
            start = max(i for i in range(len(parts)) if endings[parts[i:]] == 1)
            names[file.path] = "/".join(parts[start:])
    return names
