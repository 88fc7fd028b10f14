"""Finds a repository's Python files, tests and settings."""

from __future__ import annotations

import configparser
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import UsageError
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.foreign_toml import table, toml_of

FOR_TESTS = ("test", "tests", "testing", "dev")  # names of extras and groups, best first
SOURCE_FOLDERS = ("src", "python")  # where packages lie, if not at the top
NOT_TESTED = {"benchmark", "benchmarks", "docs", "examples", "scripts", "tools"}

_NOT_SOURCE = ("build", "dist", "node_modules", "site-packages", "third_party")
_TEST_FILE = re.compile(r"(test_.*|.*_test)\.py")


def pytest_arguments(root: Path) -> list[str] | None:
    """Guess the arguments with which pytest finds the tests. Returns None if there is no test."""
    if pytest_settings(root).get("testpaths"):
        return []  # pytest knows best
    places = {path.parts[0] for path in python_files(root) if is_test_file(path)}
    return sorted(places - NOT_TESTED or places) or None


def pytest_settings(root: Path) -> dict[str, Any]:
    """Read the first file that pytest would take its settings from."""
    in_pyproject = table(toml_of(root / "pyproject.toml"), "tool", "pytest")
    candidates = [
        table(toml_of(root / "pytest.toml"), "pytest"),
        section(root / "pytest.ini", "pytest"),
        table(in_pyproject, "ini_options") or in_pyproject,
        section(root / "tox.ini", "pytest"),
        section(root / "setup.cfg", "tool:pytest"),
    ]
    return next(filter(None, candidates), {})


def guessed_packages(root: Path) -> list[str]:
    """List the packages that setuptools is left to guess. It gives up once reports/ is there."""
    settings = "".join(text_of(root / name) for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    is_project = re.search(r"\[project\]|setup\(", settings)
    is_told = re.search(r"packages|py.modules|ext.modules", settings) or (root / "src").is_dir()
    is_other_tool = re.search(r"build-backend\s*=\s*.(?!setuptools)\w", settings)
    if not is_project or is_told or is_other_tool:
        return []
    packages = [path.parent.name for path in root.glob("*/__init__.py")]
    modules = [path.stem for path in root.glob("*.py")]
    return sorted(set(packages or modules) - {"conftest", "noxfile", "setup", *FOR_TESTS})


def is_test_file(path: Path) -> bool:
    return bool(_TEST_FILE.fullmatch(path.name))


def python_files(root: Path) -> Iterator[Path]:
    """Yield their paths from `root`, in a fixed order."""
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if _is_source(Path(folder, name)))
        place = Path(folder).relative_to(root)
        yield from (place / name for name in sorted(files) if name.endswith(".py"))


def _is_source(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _NOT_SOURCE:
        return False
    return not any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def text_of(path: Path) -> str:
    """Read a file to search it. One that cannot be read counts as empty."""
    if not os.path.isfile(path):
        return ""
    with contextlib.suppress(UsageError):
        return tomlfile.with_unix_newlines(tomlfile.read_text(path))
    with contextlib.suppress(OSError):
        return path.read_text("utf-8", "replace")
    return ""


def section(path: Path, name: str) -> dict[str, Any]:
    """Read one section of an INI file."""
    parser = configparser.RawConfigParser(strict=False)
    with contextlib.suppress(configparser.Error):
        parser.read_string(text_of(path))
    return dict(parser[name]) if name in parser else {}


def texts(value: object) -> list[str]:
    """Take the entries of a list, or the lines of a text, as INI files have lists."""
    entries = value.splitlines() if isinstance(value, str) else value
    if not isinstance(entries, list):
        return []
    return [entry.strip() for entry in entries if isinstance(entry, str) and entry.strip()]
