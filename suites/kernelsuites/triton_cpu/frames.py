"""Finds the kernel's own lines on the stack, for messages."""

from __future__ import annotations

import os
import sys
import traceback


def place_in_kernel() -> tuple[str, str]:
    """Return the innermost of the kernel's functions, and words such as `add (a.py, line 9)`."""
    frames = []  # from the innermost outwards
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "_run_programs":
            break
        if not frame.f_globals.get("__name__", "").startswith(("triton.", f"{__package__}.")):
            frames.append(frame)
    inner, kernel = frames[0], frames[-1]
    where = f"{os.path.basename(inner.f_code.co_filename)}, line {inner.f_lineno}"
    if inner is not kernel:
        where = f"in {inner.f_code.co_name}, {where}"
    return inner.f_code.co_name, f"{kernel.f_code.co_name} ({where})"
