"""The page's bulky data, compressed. packs.js unpacks an environment's when it is first needed."""

from __future__ import annotations

import base64
import functools
import json
import math
import sys
import zlib
from array import array
from collections.abc import Iterable, Mapping, Sequence

from kernelgrid.model.column import Column
from kernelgrid.model.history_runs import (
    STATUS_LETTERS,
    KeptRun,
    Tests,
    evidence_letter,
)
from kernelgrid.model.results import Result, map_shared

Places = Mapping[str, Mapping[str, int]]  # the page's number for each test, by suite and id

# Bytes of each number, the most significant first. Nothing but the plot reads a test's time.
_WIDTHS = {"budget": 4, "microseconds": 4, "seconds": 2}
_ENCODER = json.JSONEncoder(separators=(",", ":"))
_FASTEST = 1  # zlib's level. Higher ones gain little on measured numbers


def column_pack(column: Column, places: Places) -> dict[str, str]:
    """What a comparison reads of a current column."""
    entries: list[str] = []
    for suite, results in column.suites.items():
        numbers = places[suite]
        values = map_shared(functools.partial(_values, column, suite), results.values())
        entries += [f"[{numbers[test]},{one}]" for test, one in zip(results, values, strict=True)]
    return {"results": _packed(f"[{','.join(entries)}]".encode())}


def _values(column: Column, suite: str, result: Result) -> str:
    """Its letters and its figures, as two items of a list in JSON."""
    status, figures = STATUS_LETTERS[result.status], _figures(result)
    letters = status + evidence_letter(result) + _flags(column, suite, result)
    return f'"{letters}",{_ENCODER.encode(figures) if figures else "[]"}'


def _flags(column: Column, suite: str, result: Result) -> str:
    if not (result.is_quarantined or result.is_outdated):  # the last two flags imply outdated
        return ""
    flags = {
        "q": result.is_quarantined,
        "o": result.is_outdated,
        "n": result.is_not_selected,
        "p": column.was_prevented(suite, result),
    }
    return "".join(filter(flags.get, flags))


def _figures(result: Result) -> list[tuple[str, float, str, str | None]]:
    if not (result.facts.properties and result.status.is_good):
        return []
    return [(one.name, one.value, one.unit, one.better) for one in result.facts.figures]


def history_pack(kept: Sequence[KeptRun], places: Places) -> dict[str, object]:
    """One environment's kept runs, end to end. Runs with the same tests share a list of them."""
    starts: dict[Tests, int] = {}
    tests = array("I")
    for one in kept:
        if one.tests not in starts:
            starts[one.tests] = len(tests)
            tests.extend([places[suite][test] for suite, test in one.tests.keys])
    return {
        "shards": [
            (starts[one.tests], len(one.tests.keys), sorted(one.quarantined)) for one in kept
        ],
        "tests": _planes([tests], 4),
        "statuses": _packed("".join(one.statuses for one in kept).encode()),
        "evidence": _packed("".join(one.evidence for one in kept).encode()),
        **{
            name: _planes((_numbers(one, name) for one in kept), width)
            for name, width in _WIDTHS.items()
            if any(name in one.numbers for one in kept)
        },
    }


def _numbers(kept: KeptRun, name: str) -> array[float]:
    return kept.numbers.get(name) or array("f", [math.nan]) * len(kept.tests.keys)


def _planes(arrays: Iterable[array[float] | array[int]], width: int) -> list[str]:
    """The first bytes of all the numbers, then the second, and so on, which compresses better."""
    data = b"".join(arrays)
    offsets = range(4) if sys.byteorder == "big" else range(3, -1, -1)
    return [_packed(data[offset::4]) for offset in offsets[:width]]


def _packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, _FASTEST)).decode()
