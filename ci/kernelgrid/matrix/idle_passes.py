"""Points out the passes under the Triton plugin that launched no kernel, and so tested none."""

from __future__ import annotations

from collections.abc import Iterator

from kernelgrid.base.wording import abbreviate, plural
from kernelgrid.matrix.matrix import Matrix, Place
from kernelgrid.matrix.remarks import Remark
from kernelgrid.model.facts import TRITON_LAUNCHES
from kernelgrid.model.test_ids import full_name, row_name

HEADING = "Passed without launching a Triton kernel"
_MOST_NAMED = 3


def remarks(matrix: Matrix) -> Iterator[Remark]:
    """One for each column that has any."""
    for column in matrix.reported:
        places = tuple(
            Place(column.name, suite, test)
            for suite, test, result in column.notable_results()
            if result.status.is_good and result.facts.properties.get(TRITON_LAUNCHES) == "0"
        )
        if places:
            rows = dict.fromkeys(full_name(one.suite, row_name(one.test)) for one in places)
            text = f"{plural(len(places), 'case')} of {abbreviate(rows, _MOST_NAMED)}"
            yield Remark(HEADING, f"{column.name}: {text}", places)
