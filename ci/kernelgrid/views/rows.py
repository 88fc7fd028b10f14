"""The matrix as a table of bounded length, for the views that cannot scroll through it all."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from kernelgrid.matrix.cell import Cell
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.model.test_ids import file_of, row_name


class Row(NamedTuple):
    suite: str
    file: str  # empty where the whole suite has one
    label: str
    cells: dict[str, Cell]  # by environment


def rows_of(matrix: Matrix, most: int) -> list[Row]:
    """Beyond `most` rows, the bad ones come first, and the others of each suite fold into one."""
    shown = {(suite, row) for suite, named in matrix.rows.items() for row in named}
    if len(shown) > most:
        bad = dict.fromkeys((one.suite, row_name(one.test)) for one in matrix.failures)
        shown = set(list(bad)[:most])
    table: list[Row] = []
    folded: Counter[str] = Counter()
    for suite, named in matrix.rows.items():
        in_one_file = len(set(map(file_of, named))) == 1
        for name, tests in named.items():
            if (suite, name) in shown:
                table.append(_row(matrix, suite, name, tests, in_one_file))
            else:
                folded[suite] += 1
    groups = [[suite] for suite in folded] if len(folded) <= most else [list(folded)]
    return table + [
        _rest(matrix, suites, table, sum(map(folded.__getitem__, suites))) for suites in groups
    ]


def _row(matrix: Matrix, suite: str, name: str, tests: list[str], in_one_file: bool) -> Row:
    cells = {}
    for column in matrix.reported:
        results = column.suites.get(suite, {})
        if found := [results[test] for test in tests if test in results]:
            cells[column.name] = Cell.of(column, found)
    file, _, label = name.partition("::")
    if not label:
        return Row(suite, "", name, cells)
    return Row(suite, "" if in_one_file else file, matrix.title(suite, name) or label, cells)


def _rest(matrix: Matrix, suites: list[str], shown: list[Row], count: int) -> Row:
    """One row for the `count` others of these suites; by subtraction, which is far quicker."""
    cells: dict[str, Cell] = {}
    for suite in suites:
        for env, total in matrix.suite_totals[suite].items():
            cells[env] = cells.get(env, Cell()) + total
    for row in shown:
        if row.suite in suites:
            cells |= {env: cells[env] - cell for env, cell in row.cells.items()}
    name = suites[0] if len(suites) == 1 else f"{len(suites)} suites"
    noun = "row" if count == 1 else "rows"
    label = f"{count} other {noun}" if shown else f"{count} {noun}"
    return Row(name, "", label, {env: cell for env, cell in cells.items() if cell.kinds})
