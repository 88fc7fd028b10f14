"""Notes what is in a suite's source, and yet is not among its tests."""

from __future__ import annotations

import ast
import contextlib
import os
import warnings
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import pytest

from kernelgrid.base.files import digest
from kernelgrid.base.text import printable
from kernelgrid.model.census import Census
from kernelgrid.model.test_ids import file_of, row_name
from kernelgrid.runner.plugin.naming import Names

_FOLDER = getattr(pytest, "Directory", pytest.Package)


class CensusTaker:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._files: dict[Path, pytest.File] = {}
        self._folders: set[Path] = set()
        self._classes: set[str] = set()
        self._found: list[pytest.Item] = []
        self._kept: set[str] = set()

    def note_collector(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        if isinstance(collector, _FOLDER):
            self._folders.add(collector.path)
        elif isinstance(collector, pytest.File):
            self._files[collector.path] = collector
        elif isinstance(collector, pytest.Class):
            self._classes.add(self._names.name_of(collector))
        self._found += (node for node in report.result if isinstance(node, pytest.Item))

    def note_kept(self, items: Iterable[pytest.Item]) -> None:
        """`items` are what pytest and its plugins have kept, before a shard takes its part."""
        self._kept = set(map(self._names.id_of, items))

    def take(self) -> Census:
        names = self._names
        # An item has no id if an argument has picked another from its file.
        found = {names.ids.get(item) or row_name(names.name_of(item)) for item in self._found}
        sources = {path: _bytes_of(path) for path in sorted(self._files)}
        collected = {*map(row_name, found), *self._classes}
        defined = (name for path in sources for name in self._defined_in(path, sources[path]))
        return Census(
            is_taken=True,
            modules=names.modules,
            deselected=_in_brief(found - self._kept, self._kept),
            uncollected=tuple(sorted({*defined, *self._paths_passed_over()} - collected)),
            digest=digest([zlib.crc32(source) for source in sources.values()]),
        )

    def _defined_in(self, path: Path, source: bytes) -> Iterator[str]:
        """The ids that a file's tests would have, whichever way each `if` in it goes."""
        file = self._files[path]
        if not isinstance(file, pytest.Module):
            return
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the import has given them
                tree = ast.parse(source)
        except (SyntaxError, ValueError, RecursionError):
            return  # the file has a result that says so
        place = self._names.place_of(path)
        for names in _bound_names(tree):
            name = names[-1]
            if "test" in name.lower() or file.funcnamefilter(name) or file.classnamefilter(name):
                yield printable("::".join([place, *names]))

    def _paths_passed_over(self) -> Iterator[str]:
        """Whether `collect_ignore`, an option or the suite's own paths kept pytest from them."""
        names = self._names
        with_tests = {path.parent for path in self._files}
        folders = self._folders | with_tests
        above = {parent for folder in folders for parent in folder.parents}
        folders |= {folder for folder in above if folder.is_relative_to(names.root)}
        for folder in folders:
            if names.modules and not names.is_in_module(folder):
                continue
            for path in _entries_of(folder):
                if path in folders or path in self._files:
                    continue
                may_have_tests = folder in with_tests or "test" in path.name
                if os.path.isdir(path) or (path.suffix == ".py" and may_have_tests):
                    yield printable(names.place_of(path))


def _bound_names(node: ast.AST) -> Iterator[tuple[str, ...]]:
    """Each name that a module or a class can bind, after those of the classes that it is in."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.ClassDef():
                yield (child.name,)
                yield from ((child.name, *inner) for inner in _bound_names(child))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield (child.name,)
            case ast.Name(ctx=ast.Store()):
                yield (child.id,)
            case ast.ImportFrom():
                yield from ((alias.asname or alias.name,) for alias in child.names)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case() | ast.Tuple():
                yield from _bound_names(child)


def _in_brief(dropped: set[str], kept: set[str]) -> tuple[str, ...]:
    """A file or a function that has kept no test stands for all of its own."""
    alive = {*map(file_of, kept), *map(row_name, kept)}

    def widest(test: str) -> str:
        return next(
            (place for place in (file_of(test), row_name(test)) if place not in alive), test
        )

    return tuple(sorted(set(map(widest, dropped))))


def _bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _entries_of(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        yield from (path for path in folder.iterdir() if not path.name.startswith((".", "__")))
