"""The matrix as a table of bounded length, for the views that cannot scroll through it all."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from kernelgrid.matrix.matrix import Cell, Matrix, row_name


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
    table: list[Row] = []
    rest: dict[str, dict[str, Cell]] = {}  # by suite; by subtraction, which is far quicker
    folded: Counter[str] = Counter()
    for suite, named in matrix.rows.items():
        in_one_file = len({name.partition("::")[0] for name in named}) == 1
        left = dict(matrix.suite_totals[suite])
        for name, tests in named.items():
            if (suite, name) not in shown:
                folded[suite] += 1
                continue
            file, _, label = name.partition("::")
            file, label = ("" if in_one_file else file, label) if label else ("", name)
            table.append(Row(suite, file, label, cells := _cells(matrix, suite, tests)))
            left |= {env: left[env] - cell for env, cell in cells.items()}
        rest[suite] = {env: cell for env, cell in left.items() if cell.counts}
    for suites in [[suite] for suite in folded] if len(folded) <= most else [list(folded)]:
        count, cells = sum(folded[suite] for suite in suites), {}
        for env, cell in (pair for suite in suites for pair in rest[suite].items()):
            cells[env] = cells[env] + cell if env in cells else cell
        name = suites[0] if len(suites) == 1 else f"{len(suites)} suites"
        label = f"{count} {'other ' * bool(shown)}row{'s' * (count > 1)}"
        table.append(Row(name, "", label, cells))
    return table


def _cells(matrix: Matrix, suite: str, tests: list[str]) -> dict[str, Cell]:
    return {
        column.name: Cell.of(column, results)
        for column in matrix.reported
        if (results := list(filter(None, map(column.suites.get(suite, {}).get, tests))))
    }
