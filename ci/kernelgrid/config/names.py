"""Names that are safe as folders, and that Nox can tell apart."""

from __future__ import annotations

import ast
import functools
import itertools
import re
import warnings
from collections.abc import Collection

_REPORT_FILES = ("index.html", "junit.xml", "matrix.json", "matrix.md", "readme.md")


def folder_name(name: str) -> str:
    """The folder under .nox/ that Nox gives to a session."""
    return re.sub(r"\W+", "-", name.lower()).strip("-")


def spelling_problem(name: str) -> str | None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}", name):
        better = folder_name(name.encode("ascii", "ignore").decode()).strip("_")[:100] or "main"
        return (
            "a name has up to 100 letters, digits and . _ + -, and starts with a letter or "
            f"a digit. Try {better!r}."
        )
    if name.lower() in _REPORT_FILES:
        return f"this name belongs to a file in reports/. Try {folder_name(name)!r}."
    return None


def clash(name: str, others: Collection[str]) -> str | None:
    """Why Nox could not tell `name` from one of `others`, and a spelling that it could."""
    for other in others:
        if name == other:
            return f"{name!r} is declared twice. Remove one."
        if problem := _confusion(name, other):
            spellings = itertools.chain(
                [re.sub(r"(?<![\w.])(?=\d)", "v", name, count=1)],
                (f"{name}-v{number}" for number in itertools.count(2)),
            )
            better = next(s for s in spellings if not any(_confusion(s, o) for o in others))
            return f"{problem}. Spell it {better!r}."
    return None


def _confusion(name: str, other: str) -> str | None:
    if folder_name(name) == folder_name(other):
        return f"Nox would put {name!r} and {other!r} in one folder, .nox/{folder_name(name)}"
    if _as_nox_compares(name) == _as_nox_compares(other):
        return f"Nox compares versions as numbers, so it would take {name!r} for {other!r}"
    return None


@functools.cache
def _as_nox_compares(name: str) -> str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.dump(ast.parse(name))
    except SyntaxError:
        return name
