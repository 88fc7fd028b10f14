"""Small helpers for messages."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if nearest := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There is none to choose from."


def at_most(lines: list[str], most: int) -> list[str]:
    return lines[:most] + [f"and {len(lines) - most} more"] * (len(lines) > most)
