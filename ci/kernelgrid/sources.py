"""Finds the files that `report` is given, and names a column for each."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelgrid.errors import UsageError
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.read import read
from kernelgrid.results import WHOLE_SUITE, Column, Result
from kernelgrid.store import Store
from kernelgrid.text import clean

# Names that tools give to their files, which say nothing of where the tests ran.
_TOOLS_NAME = re.compile(
    r"TEST-.*|(?i:junit|pytest|ctest|output|(test.?)?(result|report|detail)s?)"
)


def read_sources(sources: Sequence[str]) -> Iterator[Column]:
    """Each source is PATH or ENV=PATH, where PATH is a file, a folder or a glob."""
    found = [pair for source in sources for pair in _expand(source)]
    loose = {path.resolve() for env, path in found if not env and not path.is_dir()}
    stems_differ = len({path.stem for path in loose}) == len(loose)
    renamed: dict[str, str] = {}
    for env, path in found:
        if path.is_dir():
            parts = list(read_folder(path))
        else:
            is_telling = stems_differ and not _TOOLS_NAME.fullmatch(path.stem)
            has_folder = path.resolve().parent != Path.cwd()
            parts = _read_file(path, _folder(path) if has_folder and not is_telling else path.stem)
        if not parts:
            parts = [_trouble(path.resolve().name, "tests", f"{path} holds no XML file")]
        for part in parts:
            if env and part.run and (first := renamed.setdefault(env, part.name)) != part.name:
                raise UsageError(
                    f"{env}={path} would mix {first} and {part.name} in one column. "
                    f"Leave out {env}=, since kernelgrid's own files know their environment."
                )
            yield replace(part, name=env or part.name)


def read_folder(folder: Path) -> Iterator[Column]:
    for journals in list(folder.rglob(".journal")):
        Store(journals.parent).recover()
    for path in sorted(folder.rglob("*.xml")):
        is_our_merge = path.name == "junit.xml" and path.with_name("matrix.json").exists()
        if path.is_file() and not is_our_merge:
            yield from _read_file(path, _folder(path))


def _expand(source: str) -> list[tuple[str, Path]]:
    env, equals, pattern = source.partition("=")
    if not equals or Path(source).exists():
        env, pattern = "", source
    is_there = pattern and Path(pattern).exists()
    paths = [pattern] if is_there else sorted(glob.glob(pattern, recursive=True))
    if not paths:
        raise UsageError(f"{pattern or source}: no such file or folder")
    return [(clean(env), Path(path)) for path in paths]


def _folder(path: Path) -> str:
    return path.absolute().parent.resolve().name or path.stem


def _read_file(path: Path, name: str) -> list[Column]:
    try:
        return read(path, clean(name))
    except NotJUnit as why:
        return [_trouble(name, path.stem, f"{path} is not JUnit XML that can be read: {why}")]


def _trouble(name: str, suite: str, message: str) -> Column:
    return Column(
        clean(name), suites={clean(suite): {WHOLE_SUITE: Result("error", clean(message))}}
    )
