"""The code that a run of the tests may load: the tests, and the project's own modules."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from kernelgrid.commands.init import survey
from kernelgrid.commands.init.imports import import_lines, imported_names, unconditional_packages
from kernelgrid.config.foreign_toml import table, toml_of

# Variables that torch, or a library that it loads, may read as it is imported.
_READ_BY_TORCH = r"(?:(?:PY)?TORCH|OMP_|GOMP_|KMP_|MKL_|OPENBLAS_|ATEN_|DNNL_|ONEDNN_|NPY_)\w*"
_SETS_A_VARIABLE = re.compile(
    rf"""environ\[\s*["']({_READ_BY_TORCH})["']\s*\]\s*=(?!=)"""
    rf"""|(?:environ\.(?:setdefault|update)|putenv)\([^)]*?\b({_READ_BY_TORCH})"""
)


class Code:
    """`tests` has the text of the test files and their helpers, by their paths from the root."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files = list(survey.python_files(root))
        self.tests = {path: self._read(path) for path in self._files if _is_test_code(path)}
        self._sources = self.tests | self._reached()

    def imports(self, name: str) -> bool:
        """Whether any of it imports this module, or takes this name from one."""
        word = name.rpartition(".")[2]
        return any(word in text and name in imported_names(text) for text in self._sources.values())

    def is_own(self, name: str) -> bool:
        """Whether a module of this name may be the project's, or is Python's."""
        own = (name in path.with_suffix("").parts for path in self._files)
        return name in sys.stdlib_module_names or any(own)

    def has_module(self, name: str) -> bool:
        """Whether the project has a module of this name at its top."""
        return any(_module_parts(path)[0] == name for path in self._files)

    def foreign_packages(self) -> list[str]:
        """List the packages of others that some file cannot do without."""
        names = set().union(*map(unconditional_packages, self._sources.values()))
        return sorted(name for name in names if not self.is_own(name))

    def variable_for_torch(self) -> str:
        """Name a variable that is set for torch, and would come too late after a preload."""
        settings = survey.pytest_settings(self._root).get("env")  # pytest-env's
        in_table = table(toml_of(self._root / "pyproject.toml"), "tool", "pytest_env")
        for line in (*survey.texts(settings), *in_table):
            if found := re.match(rf"(?:\w:)*({_READ_BY_TORCH})", line):
                return found[1]
        for text in self._sources.values():
            if found := _SETS_A_VARIABLE.search(text):
                return found[1] or found[2]
        return ""

    def _reached(self) -> dict[Path, str]:
        """Read the project's packages, and whatever else of it the tests lead to."""
        by_top: dict[str, list[Path]] = defaultdict(list)
        by_name: dict[str, list[Path]] = defaultdict(list)  # for those who change sys.path
        packages = {path.parent for path in self._files if path.name == "__init__.py"}
        for path in self._files:
            by_top[_module_parts(path)[0]].append(path)
            by_name[path.stem].append(path)
            if package := _outermost_package(path, packages):
                by_name[package].append(path)
        helpers = {path.stem for path in self.tests}
        reached: dict[Path, str] = {}
        waiting = [*self._packages(), *(n for text in self.tests.values() for n in _named(text))]
        seen = set(sys.stdlib_module_names)
        while waiting:
            name = waiting.pop()
            if name not in seen:
                seen.add(name)
                for path in by_top[name] or ([] if name in helpers else by_name[name]):
                    reached[path] = self._read(path)
                    waiting += _named(reached[path])
        return reached

    def _packages(self) -> Iterator[str]:
        """Without tests to follow, the modules at the top count too."""
        for path in self._files:
            top, *rest = _module_parts(path)
            if (rest == ["__init__"] or not (rest or self.tests)) and top not in survey.NOT_TESTED:
                yield top

    def _read(self, path: Path) -> str:
        return survey.text_of(self._root / path)


def _is_test_code(path: Path) -> bool:
    is_among_tests = not {"test", "tests"}.isdisjoint(path.parts)
    return is_among_tests or path.name == "conftest.py" or survey.is_test_file(path)


def _module_parts(path: Path) -> tuple[str, ...]:
    parts = path.with_suffix("").parts
    return parts[1:] if parts[1:] and parts[0] in survey.SOURCE_FOLDERS else parts


def _outermost_package(path: Path, packages: set[Path]) -> str:
    """The name by which a file's package is imported, in whichever folder that lies."""
    return next((folder.name for folder in reversed(path.parents) if folder in packages), "")


def _named(source: str) -> Iterator[str]:
    """Yield the first part of each module's name that seems to be imported."""
    yield from re.findall(r"""\b(?:importorskip|import_module|__import__)\(\s*["'](\w+)""", source)
    for line in import_lines(source):
        yield from re.findall(r"^from (\w+)", line) or re.findall(r"(?:\bimport\b|,)\s*(\w+)", line)
