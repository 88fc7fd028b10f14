"""Guesses where a repository's tests are, and what they need installed."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import UsageError
from kernelgrid.commands.init.imports import imported_names
from kernelgrid.config import toml as tomlfile

_FOR_TESTS = ("test", "tests", "testing", "dev")  # names of extras and groups, best first
_NOT_SOURCE = ("build", "dist", "node_modules", "site-packages", "third_party")
_TEST_FILE = re.compile(r"(test_.*|.*_test)\.py")


@dataclass(frozen=True)
class Needs:
    """What the tests need, whether or not the project declares it."""

    torch: bool  # and NumPy
    hypothesis: bool


def pytest_arguments(root: Path) -> list[str] | None:
    """Guess the arguments with which pytest finds the tests. Returns None if there is no test."""
    settings = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
    if any(re.search(r"(?m)^\s*(\S+\.)?testpaths\s*=", text_of(root / name)) for name in settings):
        return []  # pytest knows best
    places = sorted({path.relative_to(root).parts[0] for path in _test_files(root)})
    return places or None


def requirements(root: Path) -> list[str]:
    """Guess the entries for `install`: the project itself, then what its tests need."""
    pyproject = _pyproject(root)
    listings = [name for name in _requirement_files() if (root / name).is_file()]
    found = _own_requirement(root, pyproject)
    found += [f"-r {name}" for name in listings[:2]]
    group = _name_for_tests(pyproject.get("dependency-groups"))
    if group:
        found.append(f"--group {group}")
    return found


def _own_requirement(root: Path, pyproject: dict[str, Any]) -> list[str]:
    """Return the entry that installs the project, with its extra for tests, if there is one."""
    project = pyproject.get("project")
    extra = ""
    if isinstance(project, dict):
        extra = _name_for_tests(project.get("optional-dependencies"))
    if project and guessed_packages(root):  # it would not build, so take only what it needs
        return [f"-r pyproject.toml --extra {extra}" if extra else "-r pyproject.toml"]
    if project or "build-system" in pyproject or (root / "setup.py").is_file():
        return [f"-e .[{extra}]" if extra else "-e ."]
    return []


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
    return sorted(set(packages or modules) - {"conftest", "noxfile", "setup", *_FOR_TESTS})


def needs(root: Path) -> Needs:
    """Tell what the tests need, by what they import. kernelsuites brings no package with it."""
    imported: set[str] = set()
    for source in map(text_of, _test_code(root)):
        if "kernelsuites" in source or ("torch" in source and "torch" not in imported):
            imported |= imported_names(source)  # only then, since parsing is slow
    return Needs(
        torch="torch" in imported or "kernelsuites" in imported or _requires_torch(root),
        hypothesis="kernelsuites.kernel_test" in imported,
    )


def _requires_torch(root: Path) -> bool:
    names = ("pyproject.toml", "setup.py", "setup.cfg", *_requirement_files())
    required = re.compile(r"""(?m)(^\s*|["'])torch\s*([<>=~!;\["']|$)""")
    return any(required.search(text_of(root / name)) for name in names)


def _requirement_files() -> Iterator[str]:
    """Yield the usual names of requirement files, best first."""
    yield "requirements.txt"
    for word in _FOR_TESTS:
        yield from (f"requirements-{word}.txt", f"requirements/{word}.txt")
        yield from (f"{word}-requirements.txt", f"{word}/requirements.txt")


def _name_for_tests(groups: object) -> str:
    """Pick the extra or dependency group that is meant for tests, if there is one."""
    if not isinstance(groups, dict):
        return ""
    return next((name for name in _FOR_TESTS if name in groups), "")


def _test_files(root: Path) -> Iterator[Path]:
    return (path for path in _python_files(root) if _TEST_FILE.fullmatch(path.name))


def _test_code(root: Path) -> Iterator[Path]:
    """Yield the test files, and those that help them."""
    for path in _python_files(root):
        is_among_tests = not {"test", "tests"}.isdisjoint(path.relative_to(root).parts)
        if is_among_tests or path.name == "conftest.py" or _TEST_FILE.fullmatch(path.name):
            yield path


def _python_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if _is_source(Path(folder, name))]
        yield from (Path(folder, name) for name in files if name.endswith(".py"))


def _is_source(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _NOT_SOURCE:
        return False
    return not os.path.exists(folder / "pyvenv.cfg")


def _pyproject(root: Path) -> dict[str, Any]:
    with contextlib.suppress(UsageError):
        return tomlfile.read(root / "pyproject.toml")
    return {}


def text_of(path: Path) -> str:
    """Read a file to search it. One that cannot be read counts as empty."""
    with contextlib.suppress(OSError):
        return path.read_text("utf-8-sig", "replace")
    return ""
