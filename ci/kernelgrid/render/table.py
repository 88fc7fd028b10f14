"""The matrix as a table of bounded length, for the views that cannot scroll through it all."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from kernelgrid.matrix import Cell, Matrix, row_name


class Row(NamedTuple):
    suite: str
    file: str  # empty where the whole suite has one
    label: str
    cells: dict[str, Cell]  # by environment


def rows(matrix: Matrix, most: int) -> list[Row]:
    """Beyond `most` rows, the bad ones come first, and the others of each suite fold into one."""
    everything = {(suite, row) for suite, named in matrix.rows.items() for row in named}
    bad = dict.fromkeys((f.suite, row_name(f.test)) for f in matrix.failures)
    shown = everything if len(everything) <= most else set(list(bad)[:most])
    table, rest = [], {}
    for suite, named in matrix.rows.items():
        in_one_file = len({name.partition("::")[0] for name in named}) == 1
        for name, tests in named.items():
            if (suite, name) in shown:
                file, _, label = name.partition("::")
                file, label = ("" if in_one_file else file, label) if label else ("", name)
                table.append(Row(suite, file, label, _cells(matrix, {suite: tests})))
        if others := [tests for name, tests in named.items() if (suite, name) not in shown]:
            rest[suite] = others
    folds = [[suite] for suite in rest] if len(rest) <= most else [list(rest)]
    for suites in folds:
        count = sum(len(rest[suite]) for suite in suites)
        ids = {suite: [test for tests in rest[suite] for test in tests] for suite in suites}
        name = suites[0] if len(suites) == 1 else f"{len(suites)} suites"
        label = f"{count} {'other ' * bool(shown)}row{'s' * (count > 1)}"
        table.append(Row(name, "", label, _cells(matrix, ids)))
    return table


def _cells(matrix: Matrix, ids: Mapping[str, list[str]]) -> dict[str, Cell]:
    cells = {}
    for column in matrix.reported:
        found = (map(column.suites.get(suite, {}).get, tests) for suite, tests in ids.items())
        if results := [result for results in found for result in results if result]:
            cells[column.name] = Cell.of(column, results)
    return cells
