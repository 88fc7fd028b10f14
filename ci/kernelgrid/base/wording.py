"""Small helpers for messages."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Iterable
from datetime import datetime, timezone


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There is none to choose from."


def at_most(lines: list[str], most: int) -> list[str]:
    """The first lines, and one that counts the rest."""
    if len(lines) <= most:
        return lines
    return [*lines[:most], f"and {len(lines) - most} more"]


def abbreviate(names: Iterable[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    names = list(names)
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def plural(count: int, noun: str) -> str:
    """Such as "1 test" and "2 tests"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def join_distinct(separator: str, texts: Iterable[str]) -> str:
    """Join the texts that are not empty, each once."""
    return separator.join(dict.fromkeys(filter(None, texts)))


def natural(name: str) -> list[str | int]:
    """A sort key under which 2.9 comes before 2.10."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def shell_word(text: str) -> str:
    """`text` as one word of a command that stays on one line, and survives being copied."""
    return shlex.quote(text).replace("\n", r"'$'\n''").replace("\t", r"'$'\t''")


def age(started: str) -> str:
    """Such as "3 days ago (2026-01-02 04:23 UTC)". The date stays true in a file that is kept."""
    try:
        start = datetime.fromisoformat(started).astimezone(timezone.utc)
    except (ValueError, OverflowError):
        return ""
    minutes = (datetime.now(timezone.utc) - start).total_seconds() / 60
    if minutes < 120:
        span = f"{max(0, round(minutes))} min"
    elif minutes < 48 * 60:
        span = f"{round(minutes / 60)} h"
    else:
        span = f"{round(minutes / (24 * 60))} days"
    return f"{span} ago ({start:%Y-%m-%d %H:%M} UTC)"
