"""Where a test stands in the source."""

from __future__ import annotations

import inspect
import sys
from dataclasses import dataclass

# Attributes of a test function, which the runner records.
OP_ATTRIBUTE = "kernelgrid_op"  # the name of the operation that it tests
SITE_ATTRIBUTE = "kernelgrid_site"  # the file and the line, in a module or a class, that made it


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line: int = 0  # from 1; 0 if it is unknown

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def describe_test(test: object, op: str) -> None:
    """For a factory of test functions, whose own source says nothing of any one of them."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # it is a function's
        frame = frame.f_back
    vars(test)[OP_ATTRIBUTE] = op
    vars(test)[SITE_ATTRIBUTE] = frame.f_code.co_filename, frame.f_lineno
