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
    return [place for place in places if place in ("test", "tests")] or places or None


def requirements(root: Path) -> list[str]:
    """Entries for `install`."""
    pyproject = _pyproject(root)
    found = [
        f"-r {name}" for name in ("requirements.txt", *_listings()) if (root / name).is_file()
    ][:2]
    if group := _for_tests(pyproject.get("dependency-groups")):
        found.append(f"--group {group}")
    if "project" in pyproject or "build-system" in pyproject or (root / "setup.py").is_file():
        extra = _for_tests(pyproject.get("project", {}).get("optional-dependencies"))
        found.insert(0, f"-e .[{extra}]" if extra else "-e .")
    return found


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
    return next((name for name in _FOR_TESTS if name in (names or ())), "")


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
