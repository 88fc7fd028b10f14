"""Reads other tools' TOML, such as pyproject.toml. A fault in it is for that tool to report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from kernelgrid.base.errors import UsageError
from kernelgrid.config import toml as tomlfile


def toml_of(path: Path) -> dict[str, Any]:
    """A file that is absent or broken counts as an empty one."""
    try:
        return tomlfile.read(path)
    except UsageError:
        return {}


def table(document: object, *keys: str) -> dict[str, Any]:
    """Go down to a table. Anything else in its place counts as an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def array(document: object, *keys: str) -> list[Any]:
    """Go down to an array. Anything else in its place counts as an empty one."""
    found = table(document, *keys[:-1]).get(keys[-1])
    return found if isinstance(found, list) else []
