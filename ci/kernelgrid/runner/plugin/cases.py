"""Recognises a test's case in another process, where its id or its place may be different.

Cases that come from a set are in another order in each process, and random ones are not there.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import hashlib
import os
import re
import types
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import pytest

from kernelgrid.model.test_ids import row_name

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d{8,}'")
_DEEPEST, _MOST_PARTS = 4, 30
_ROOT = os.getcwd()


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)


def case_of(item: pytest.Item) -> str:
    """A digest of a test's parameters; nothing, for a test that has none."""
    callspec = getattr(item, "callspec", None)
    if not callspec:
        return ""
    text = _describe(callspec.params, _DEEPEST).replace(_ROOT, "")
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _describe(value: Any, depth: int) -> str:
    if value is None or isinstance(value, str | bytes | int | float | enum.Enum):
        return repr(value)
    if isinstance(value, type | types.ModuleType):
        return value.__name__
    with contextlib.suppress(Exception):  # it may be anything at all
        if depth:
            return f"{type(value).__name__}({', '.join(_parts(value, depth - 1))})"
    return type(value).__name__


def _parts(value: Any, depth: int) -> list[str]:
    def each(values: Iterable[object]) -> list[str]:
        return [_describe(part, depth) for part in list(values)[:_MOST_PARTS]]

    if isinstance(value, Mapping):
        return sorted(f"{key}={_describe(part, depth)}" for key, part in value.items())
    if isinstance(value, set | frozenset):
        return sorted(_describe(part, depth) for part in value)
    if isinstance(value, list | tuple):
        return each(value)
    if isinstance(value, functools.partial):
        return each([value.func, value.args, value.keywords])
    if isinstance(value, types.FunctionType):
        code, cells = value.__code__, [cell.cell_contents for cell in value.__closure__ or ()]
        constants = [one for one in code.co_consts if not isinstance(one, types.CodeType)]
        return each([value.__qualname__, code.co_firstlineno, code.co_code, *constants, *cells])
    if hasattr(value, "shape") and hasattr(value, "dtype"):  # its values may lie on a device
        return [str(tuple(value.shape)), str(value.dtype)]
    if getattr(value, "__dict__", None):
        return _parts(vars(value), depth)
    return [without_addresses(repr(value))]


def pair_up(here: Mapping[str, str], first: Mapping[str, str]) -> dict[str, str]:
    """For each test of this process, the test of the first process whose place it takes.

    Both map ids to cases. Within a test function, equal cases pair up first, and then the rest.
    """
    keys: list[Callable[[str, str], Hashable]] = [
        lambda test, case: (test, case),
        lambda test, case: (row_name(test), case),
        lambda test, case: test,
        lambda test, case: row_name(test),
    ]
    pairs: dict[str, str] = {}
    unpaired = dict(first)
    for key in keys:
        waiting: dict[Hashable, deque[str]] = defaultdict(deque)
        for test, case in unpaired.items():
            waiting[key(test, case)].append(test)
        for test, case in here.items():
            if test not in pairs and waiting.get(key(test, case)):
                pairs[test] = waiting[key(test, case)].popleft()
                del unpaired[pairs[test]]
    return pairs
