"""Says what is wrong with an environment that was to run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kernelgrid.base.wording import suggest
from kernelgrid.matrix.cell import Verdict
from kernelgrid.matrix.matrix import Matrix, outdated_note
from kernelgrid.model.words import Evidence, State


def unmet_requirements(matrix: Matrix, required: Iterable[str]) -> dict[str, str]:
    """A sentence for each of the environments that had to run, if something is wrong with it."""
    return {
        name: f"{name} is required, but {problem}"
        for name in required
        if (problem := _problem(matrix, name))
    }


def unmet_wishes(matrix: Matrix, optional: Iterable[str]) -> Iterator[str]:
    """The same, for those that were planned but are not required."""
    for name in optional:
        if problem := _problem(matrix, name):
            yield f"{name} was planned but is not required, and {problem}"


def _problem(matrix: Matrix, name: str) -> str:
    if name not in matrix.columns:
        return f"absent. {suggest(name, matrix.columns)}"
    column, total = matrix.columns[name], matrix.totals[name]
    if column.state is not State.RAN:
        state = f"its state is {column.state}"
        return f"{state}: {column.reason}" if column.reason else state
    if note := outdated_note(column):
        return note
    if not total.passes and total.verdict is not Verdict.BAD:
        return "nothing passed in it"
    if column.last_run.not_selected:
        return ""  # the suites that use the device may be the ones that were left out
    if column.claims_device and column.evidence not in (Evidence.DEVICE, Evidence.UNVERIFIED):
        return f"no test used the device: {total.summary(column)}"
    return ""
