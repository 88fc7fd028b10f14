"""Reads a day as people write it, wherever that leaves no doubt."""

from __future__ import annotations

import contextlib
import re
from datetime import UTC, date, datetime

HOW_TO_WRITE = "Write a day of the calendar as year-month-day, such as 2027-03-01."

# Not 01/03/2027, which is in January for some and in March for others.
_FORMATS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


def today() -> date:
    """In UTC, so that all machines agree."""
    return datetime.now(UTC).date()


def parse(value: object) -> date:
    """From a TOML date, or from text. A time of day is dropped."""
    if isinstance(value, datetime):
        return value.date()
    if isinstance(value, date):
        return value
    text = str(value).strip()
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text).date()
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|[-/.,]", " ", text)
    for format in _FORMATS:
        with contextlib.suppress(ValueError):
            return datetime.strptime(words.strip(), format).date()
    raise ValueError(f"found {text!r}. {HOW_TO_WRITE}")
