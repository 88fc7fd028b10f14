"""Writes lines of TOML for people to read and edit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tomlkit

_WIDTH = 100


def line(key: str, value: str | int | dict[str, Any] | Sequence[Any], comment: str = "") -> str:
    """Write one key of a table. A long list gets a line for each entry."""
    remark = f" # {comment}" if comment else ""
    text = f"{key} = {_inline(value)}{remark}"
    if len(text) > _WIDTH and isinstance(value, list):
        entries = "".join(f"    {_inline(entry)},\n" for entry in value)
        text = f"{key} = [{remark}\n{entries}]"
    return f"{text}\n"


def commented_out(text: str) -> str:
    return "".join(f"# {one}\n" for one in text.rstrip("\n").split("\n"))


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return str(tomlkit.item(value).as_string())
