"""The one console, set up so that what tests print stays plain text."""

from __future__ import annotations

import functools
import io
import os
import sys

from rich.console import Console

_LOG_WIDTH = 160  # a CI log has no width, and scrolls


@functools.cache
def console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    made = Console(markup=False, emoji=False, highlight=False)
    if not made.is_terminal and "COLUMNS" not in os.environ:
        made.width = _LOG_WIDTH
    return made
