"""The last line of a message, which names the case that a test was running when it was cut off."""

from __future__ import annotations

_LEAD = "while running the case "


def with_case(message: str, case: str) -> str:
    if not case:
        return message
    return f"{message}\n{_LEAD}{' '.join(case.splitlines())}"


def split_case(message: str) -> tuple[str, str]:
    """What went wrong, and the line that names the case, if there is one."""
    fault, _, last_line = message.rpartition("\n")
    if fault and last_line.startswith(_LEAD):
        return fault, last_line
    return message, ""
