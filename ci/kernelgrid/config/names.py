"""Names that are safe as folders, and that Nox can tell apart."""

from __future__ import annotations

import ast
import itertools
import re
import warnings

_REPORT_FILES = ("index.html", "junit.xml", "matrix.json", "matrix.md", "readme.md")


def folder_name(name: str) -> str:
    """The folder under .nox/ that Nox gives to a session."""
    return re.sub(r"\W+", "-", name.lower()).strip("-")


def spelling_problem(name: str) -> str | None:
    """Say why `name` cannot name a file or folder in reports/, or return None if it can."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}", name):
        ascii_only = name.encode("ascii", "ignore").decode()
        better = folder_name(ascii_only).strip("_")[:100] or "main"
        return (
            "a name has up to 100 letters, digits and . _ + -, and starts with a letter or "
            f"a digit. Try {better!r}."
        )
    if name.lower() in _REPORT_FILES:
        return f"this name belongs to a file in reports/. Try {folder_name(name)!r}."
    return None


class SessionNames:
    """The names of the environments so far, as Nox sees them."""

    def __init__(self) -> None:
        self._by_folder: dict[str, str] = {}
        self._by_comparison: dict[str, str] = {}

    def add(self, name: str) -> None:
        self._by_folder[folder_name(name)] = name
        self._by_comparison[_as_nox_compares(name)] = name

    def clash(self, name: str) -> str | None:
        """Say why Nox could not tell `name` from an earlier one, and offer another spelling."""
        if self._by_folder.get(folder_name(name)) == name:
            return f"{name!r} is declared twice. Remove one."
        problem = self._confusion(name)
        if not problem:
            return None
        with_v = re.sub(r"(?<![\w.])(?=\d)", "v", name, count=1)
        numbered = (f"{name}-v{number}" for number in itertools.count(2))
        spellings = itertools.chain([with_v], numbered)
        better = next(spelling for spelling in spellings if not self._confusion(spelling))
        return f"{problem}. Spell it {better!r}."

    def _confusion(self, name: str) -> str | None:
        folder = folder_name(name)
        other = self._by_folder.get(folder)
        if other:
            return f"Nox would put {name!r} and {other!r} in one folder, .nox/{folder}"
        other = self._by_comparison.get(_as_nox_compares(name))
        if other:
            return f"Nox compares versions as numbers, so it would take {name!r} for {other!r}"
        return None


def _as_nox_compares(name: str) -> str:
    """Return what Nox compares sessions by: the name's syntax tree, if it parses as Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.dump(ast.parse(name))
    except SyntaxError:
        return name
