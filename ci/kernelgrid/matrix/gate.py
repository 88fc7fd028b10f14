"""The one place that turns results into an exit code."""

from __future__ import annotations

from typing import NamedTuple

from kernelgrid.base.errors import Exit
from kernelgrid.matrix.headline import Level, Topic
from kernelgrid.matrix.report import Report
from kernelgrid.model.results import Record, each_result
from kernelgrid.model.test_ids import ARGUMENTS
from kernelgrid.model.words import State, Status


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
    """OK unless the verdict has a bad point, so that the two cannot disagree."""
    topics = {point.topic for point in report.headline.points if point.level is Level.BAD}
    if topics == {Topic.NOTHING_PASSED}:
        return Decision(Exit.NOT_RUN, ["Nothing passed."])
    reasons = report.problems
    if report.regressions:
        reasons.append(f"Regressions since the baseline: {report.regressions}")
    return Decision(Exit.FAILED if topics else Exit.OK, reasons)
