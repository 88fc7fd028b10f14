"""The one place that turns results into an exit code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kernelgrid.base.errors import Exit
from kernelgrid.base.wording import suggest
from kernelgrid.matrix.cell import Verdict
from kernelgrid.matrix.matrix import Matrix, outdated_note
from kernelgrid.matrix.report import Report
from kernelgrid.model.results import Record, each_result
from kernelgrid.model.test_ids import ARGUMENTS
from kernelgrid.model.words import Evidence, State, Status


class Decision(NamedTuple):
    code: Exit
    reasons: list[str]  # those that the matrix does not show by itself


def judge_run(record: Record) -> Exit:
    """On the results of one run alone."""
    if record.run.state is State.NOT_SELECTED:
        return Exit.OK
    results = [result for _, _, result in each_result(record.suites)]
    if any(ARGUMENTS in tests for tests in record.suites.values()):
        return Exit.USAGE
    # pytest's own xfail may never have called the test.
    has_run = any(
        result.listed_status or (result.status.has_run and result.status is not Status.XFAILED)
        for result in results
    )
    # A shard may get nothing but skips. Whether anything passed is for the merge to say.
    if record.run.state is not State.RAN or not (has_run or record.run.shard.count > 1):
        return Exit.NOT_RUN
    return Exit.FAILED if any(result.status.is_bad for result in results) else Exit.OK


def judge_report(report: Report) -> Decision:
    """OK only if something passed, nothing is bad or has regressed, and there is no problem.

    An environment that is not required, or was not selected, cannot fail it.
    """
    matrix = report.matrix
    reasons = list(report.problems)
    if report.regressions:
        reasons.append(f"Regressions since the baseline: {report.regressions}")
    required = [column for column in matrix.reported if column.name not in matrix.optional]
    is_bad = any(matrix.totals[column.name].verdict is Verdict.BAD for column in required)
    was_cut_short = any(column.state is State.INTERRUPTED for column in required)
    if reasons or was_cut_short or is_bad:
        return Decision(Exit.FAILED, reasons)
    if any(total.passes for total in matrix.totals.values()) or _nothing_had_to_pass(report):
        return Decision(Exit.OK, [])
    return Decision(Exit.NOT_RUN, ["Nothing passed."])


def _nothing_had_to_pass(report: Report) -> bool:
    matrix = report.matrix
    idle = {column.name for column in matrix.reported if column.state is State.NOT_SELECTED}
    if report.planned is not None:
        return set(report.planned) <= matrix.optional | idle
    return bool(matrix.reported) and matrix.columns.keys() <= matrix.optional | idle


def unmet_requirements(matrix: Matrix, required: Iterable[str]) -> Iterator[str]:
    """What is wrong with the environments that had to run."""
    for name in dict.fromkeys(required):
        if problem := _problem(matrix, name):
            yield f"{name} is required, but {problem}"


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
