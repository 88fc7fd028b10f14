"""matrix.json."""

from __future__ import annotations

import json
from typing import Any

from kernelgrid.matrix import Matrix, rerun
from kernelgrid.results import FORMAT, Column, Result

_OPTIONAL = ("reason", "run", "started", "commit", "chip", "driver")
_FIGURES = (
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


def render(matrix: Matrix) -> str:
    results: dict[str, dict[str, dict[str, Any]]] = {}
    for column in matrix.columns.values():
        for suite, test, result in column.results():
            entry = _result(column, result)
            if result.bad and (command := rerun(column, suite, test)):
                entry["rerun"] = command
            results.setdefault(suite, {}).setdefault(test, {})[column.name] = entry
    envs = {name: _env(column) for name, column in matrix.columns.items()}
    data = {"format": FORMAT, "envs": envs, "results": dict(sorted(results.items()))}
    return json.dumps(data, allow_nan=False) + "\n"


def _env(column: Column) -> dict[str, Any]:
    known = {name: value for name in _OPTIONAL if (value := getattr(column, name))}
    return {
        "state": column.state,
        "evidence": column.evidence,
        **known,
        "versions": column.versions,
    }


def _result(column: Column, result: Result) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "status": result.status,
        "message": result.message,
        "seconds": round(result.seconds, 4),
    }
    entry |= {name: value for name in _FIGURES if (value := result.figure(name)) is not None}
    entry |= {name: result.properties[name] for name in _TEXTS if name in result.properties}
    if column.evidence_of(result) != column.evidence:
        entry["evidence"] = column.evidence_of(result)
    if result.run != column.run:
        entry["run"] = result.run
    return entry
