"""Where a test stands in the source."""

from __future__ import annotations

from dataclasses import dataclass
from types import FrameType

# Attributes of a test function, which the runner records.
OP_ATTRIBUTE = "kernelgrid_op"  # the name of the operation that it tests
SITE_ATTRIBUTE = "kernelgrid_site"  # the file and the line that called the factory


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line: int = 0  # from 1; 0 if it is unknown

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def describe_test(test: object, op: str, caller: FrameType) -> None:
    """For a factory of test functions, whose own source says nothing of any one of them."""
    vars(test)[OP_ATTRIBUTE] = op
    vars(test)[SITE_ATTRIBUTE] = caller.f_code.co_filename, caller.f_lineno
