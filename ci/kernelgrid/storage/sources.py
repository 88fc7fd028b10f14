"""Finds the files that `report` is given, and names a column for each."""

from __future__ import annotations

import glob
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.text import clean
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.read import read
from kernelgrid.model.results import WHOLE_SUITE, Column, Result
from kernelgrid.storage.junit_writer import is_merged
from kernelgrid.storage.run_folder import Store

# Names that tools give to their files, which say nothing of where the tests ran.
_TOOLS_NAME = re.compile(
    r"TEST-.*|(?i:junit|pytest|ctest|output|(test.?)?(result|report|detail)s?)"
)


def read_sources(sources: Sequence[str]) -> Iterator[Column]:
    """Each source is PATH or ENV=PATH, where PATH is a file, a folder or a glob."""
    files: list[tuple[str, Path, bool]] = []  # with its ENV, and whether it was named itself
    for source in sources:
        env, pattern, paths = _expand(source)
        if not paths and not (env and sources[1:]):
            raise UsageError(f"{pattern or source}: no such file or folder")
        for path in paths or [Path(pattern)]:
            found = [path] if path.is_file() else xml_files(path)
            files += [(env, file, file == path) for file in found]
            if not found:
                yield _trouble(env or path.resolve().name, "tests", f"no XML file at {path}")

    names = _column_names([(path, is_named) for env, path, is_named in files if not env])
    renamed: dict[str, str] = {}
    for env, path, is_named in files:
        for part in _read_file(path, env or names[path]):
            if env and part.run and (first := renamed.setdefault(env, part.name)) != part.name:
                raise UsageError(
                    f"{env}={path} would mix {first} and {part.name} in one column. "
                    f"Leave out {env}=, since kernelgrid's own files know their environment."
                )
            # Whoever names one file of a run does not miss the others.
            yield replace(part, name=env or part.name, listed=[] if is_named else part.listed)


def read_environment(folder: Path) -> Iterator[Column]:
    for path in xml_files(folder):
        yield from _read_file(path, folder.name)


def xml_files(folder: Path) -> list[Path]:
    """A merge of ours is left out where there are others, which it was made from."""
    for journals in list(folder.rglob(".journal")):
        Store(journals.parent).recover()
    paths = [path for path in sorted(folder.rglob("*.xml")) if path.is_file()]
    return [path for path in paths if not is_merged(path)] or paths


def _expand(source: str) -> tuple[str, str, list[Path]]:
    env, equals, pattern = source.partition("=")
    if not (equals and pattern) or Path(source).exists():
        env, pattern = "", source
    is_there = pattern and Path(pattern).exists()
    paths = [pattern] if is_there else sorted(glob.glob(pattern, recursive=True))
    return clean(env), pattern, list(map(Path, paths))


def _column_names(files: list[tuple[Path, bool]]) -> dict[Path, str]:
    """A file's own name where that is telling; or else enough of its folder's path to be so."""
    named = {path.resolve() for path, is_named in files if is_named}
    stems_differ = len({path.stem for path in named}) == len(named)
    folders = {path: path.absolute().parent.resolve().parts for path, _ in files}
    endings = Counter(parts[i:] for parts in set(folders.values()) for i in range(len(parts)))
    names = {}
    for path, is_named in files:
        parts = folders[path]
        is_telling = stems_differ and not _TOOLS_NAME.fullmatch(path.stem)
        if is_named and (is_telling or parts == Path.cwd().parts):
            names[path] = path.stem
        else:
            start = max(i for i in range(len(parts)) if endings[parts[i:]] == 1)
            names[path] = "/".join(parts[start:])
    return names


def _read_file(path: Path, name: str) -> list[Column]:
    try:
        return read(path, clean(name))
    except NotJUnit as why:
        return [_trouble(name, path.stem, f"{path} is not JUnit XML that can be read: {why}")]


def _trouble(name: str, suite: str, message: str) -> Column:
    return Column(
        clean(name), suites={clean(suite): {WHOLE_SUITE: Result("error", clean(message))}}
    )
