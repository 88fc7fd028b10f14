"""Writes matrix.json. `matrix_file` describes it, and reads it back."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from typing import Any

from kernelgrid.matrix.matrix import Finding, Matrix
from kernelgrid.model.results import BAD, FORMAT, Column, Result

DESCRIPTIONS = ("reason", "run", "started", "commit", "vendor", "chip", "driver")
FIGURES = (
    "budget_used",
    "precision",
    "microseconds",
    "tflops",
    "gb_per_s",
    "registers",
    "spills",
    "shared_memory",
)
_TEXTS = ("backend", "error_map")

_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def render(matrix: Matrix) -> Iterator[str]:
    """A test to a line, so that the whole is never in memory."""
    envs = {name: _env(column) for name, column in matrix.columns.items()}
    yield f'{{"format": {FORMAT},\n"envs": {_encode(envs)},\n"results": {{'
    for number, (suite, rows) in enumerate(matrix.rows.items()):
        yield f"{',' * bool(number)}\n{_encode(suite)}: {{"
        columns = [
            (_encode(column.name), column, column.suites[suite])
            for column in matrix.columns.values()
            if suite in column.suites
        ]
        for index, test in enumerate(test for tests in rows.values() for test in tests):
            cells = [
                f"{key}: {_result(column, suite, test, result)}"
                for key, column, tests in columns
                if (result := tests.get(test))
            ]
            yield f"{',' * bool(index)}\n{_encode(test)}: {{{', '.join(cells)}}}"
        yield "}"
    yield "}}\n"


def _env(column: Column) -> dict[str, Any]:
    known = {name: value for name in DESCRIPTIONS if (value := getattr(column, name))}
    return {
        "state": column.state,
        "evidence": column.evidence,
        **known,
        "versions": column.versions,
    }


def _result(column: Column, suite: str, test: str, result: Result) -> str:
    is_plain = not (result.message or result.properties) and result.run == column.run
    if is_plain and result.status == "passed":  # most are, and the encoder is slow to start
        return _plain_pass(result.seconds)
    entry = {
        "status": result.status,
        "message": result.message,
        "seconds": round(result.seconds, 4),
    }
    if properties := result.properties:
        for name in FIGURES:
            if name in properties and (value := result.figure(name)) is not None:
                entry[name] = value
        entry |= {name: properties[name] for name in _TEXTS if name in properties}
        if column.evidence_of(result) != column.evidence:
            entry["evidence"] = column.evidence_of(result)
    if result.run != column.run:
        entry["run"] = result.run
    if result.status in BAD and (command := Finding(column, suite, test, result).rerun):
        entry["rerun"] = command
    return _encode(entry)


@functools.lru_cache(1 << 14)
def _plain_pass(seconds: float) -> str:
    return _encode({"status": "passed", "message": "", "seconds": round(seconds, 4)})
