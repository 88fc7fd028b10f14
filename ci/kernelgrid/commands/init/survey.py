"""Guesses where a repository's tests are, and what they need installed."""

from __future__ import annotations

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_FOR_TESTS = ("test", "tests", "testing", "dev")  # names of extras and groups, best first
_NOT_SOURCE = ("build", "dist", "node_modules", "site-packages", "third_party")


def pytest_arguments(root: Path) -> list[str] | None:
    """None if there is no test."""
    settings = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
    if any(re.search(r"(?m)^\s*(\S+\.)?testpaths\s*=", text_of(root / name)) for name in settings):
        return []  # pytest knows best
    places = sorted({path.relative_to(root).parts[0] for path in _test_files(root)})
    return places or None


def requirements(root: Path) -> list[str]:
    """Entries for `install`."""
    pyproject = _pyproject(root)
    found = [
        f"-r {name}" for name in ("requirements.txt", *_listings()) if (root / name).is_file()
    ][:2]
    if group := _for_tests(pyproject.get("dependency-groups")):
        found.append(f"--group {group}")
    project = pyproject.get("project")
    extra = _for_tests(project.get("optional-dependencies")) if isinstance(project, dict) else ""
    if project and guessed_packages(root):  # it would not build, so take only what it needs
        found.insert(0, "-r pyproject.toml" + (f" --extra {extra}" if extra else ""))
    elif project or "build-system" in pyproject or (root / "setup.py").is_file():
        found.insert(0, f"-e .[{extra}]" if extra else "-e .")
    return found


def guessed_packages(root: Path) -> list[str]:
    """Those that setuptools finds by itself. It gives up once reports/ lies beside them."""
    settings = "".join(text_of(root / name) for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    is_told = re.search(r"packages|py.modules|ext.modules", settings) or (root / "src").is_dir()
    is_other_tool = re.search(r"build-backend\s*=\s*.(?!setuptools)\w", settings)
    if is_told or is_other_tool or not re.search(r"\[project\]|setup\(", settings):
        return []
    found = [path.parent.name for path in root.glob("*/__init__.py")]
    found = found or [path.stem for path in root.glob("*.py")]
    return sorted(set(found) - {"conftest", "noxfile", "setup", *_FOR_TESTS})


def needs_torch(root: Path) -> bool:
    names = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", *_listings())
    named = re.compile(r"""(?m)(^\s*|["'])torch\s*([<>=~!;\["']|$)""")
    return any(named.search(text_of(root / name)) for name in names) or any(
        re.search(r"(?m)^(import|from) torch\b", text_of(path)) for path in _test_files(root)
    )


def _listings() -> Iterator[str]:
    for word in _FOR_TESTS:
        yield from (f"requirements-{word}.txt", f"requirements/{word}.txt")
        yield from (f"{word}-requirements.txt", f"{word}/requirements.txt")


def _for_tests(names: Any) -> str:
    return next((name for name in _FOR_TESTS if isinstance(names, dict) and name in names), "")


def _test_files(root: Path) -> Iterator[Path]:
    for folder, below, files in os.walk(root):
        below[:] = [
            name
            for name in below
            if name[0] != "."
            and name not in _NOT_SOURCE
            and not os.path.exists(Path(folder, name, "pyvenv.cfg"))
        ]
        yield from (Path(folder, n) for n in files if re.fullmatch(r"(test_.*|.*_test)\.py", n))


def _pyproject(root: Path) -> dict[str, Any]:
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text_of(root / "pyproject.toml"))
    return {}


def text_of(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text("utf-8-sig", "replace")
    return ""
