"""Run by a new environment's Python: links the bytecode that this Python can safely use.

Its input is a JSON object, with the lender's file for each file that is to be made.
"""

from __future__ import annotations

import contextlib
import json
import marshal
import os
import sys
from importlib.util import MAGIC_NUMBER
from types import CodeType

_HEADER = 16  # bytes
_CHECKED = (0, 3)  # the flags with which Python compares it to its source, by time or by hash


def is_sound(path: str) -> bool:
    """Python never replaces bytecode that a full disk has cut short. Its import just fails."""
    with open(path, "rb") as file:
        data = file.read()
    if data[:4] != MAGIC_NUMBER or int.from_bytes(data[4:8], "little") not in _CHECKED:
        return False
    return isinstance(marshal.loads(data[_HEADER:]), CodeType)


if __name__ == "__main__":
    for target, lent in json.load(sys.stdin).items():
        with contextlib.suppress(Exception):  # marshal raises many kinds
            if is_sound(lent):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                os.link(lent, target)
