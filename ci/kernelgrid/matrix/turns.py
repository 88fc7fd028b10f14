"""Finds the version in which a test broke or was mended.

Each version is compared with the one before it as `kernelgrid diff` would, except that a test is
not lost merely since nobody ran it.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kernelgrid.base.wording import shell_word
from kernelgrid.matrix.axes import Axis, version_axes
from kernelgrid.matrix.changes import Change, ChangeKind, classify, is_down_to_chance
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.reasons import reason_of
from kernelgrid.model.column import Column
from kernelgrid.model.results import Result
from kernelgrid.model.runs import Run
from kernelgrid.model.test_ids import SHARDS_SUITE, WHOLE_SUITE
from kernelgrid.model.words import State, Status


@dataclass(frozen=True, slots=True)
class Turn(Change):
    """Where the source differed too, the version may not be to blame, and its kind is `marked`."""

    older: str  # the column that it is compared with
    is_loss: bool  # it passed there, and does not here
    is_known: bool  # here it is a known failure
    why: str  # the reason why it did not run here, if one is recorded


class _Outcome(NamedTuple):
    """What one version says of a test."""

    version: str
    run: Run
    status: Status | None  # None: the test is lost
    words: str
    why: str = ""
    is_quarantined: bool = False


def along_versions(matrix: Matrix) -> list[Turn]:
    axes = version_axes(matrix.reported)
    return list(dict.fromkeys(turn for axis in axes for turn in _turns(axis)))


def axis_hint(matrix: Matrix) -> str:
    """Says so if no versions were compared, where a reader may have expected it."""
    columns = [column for column in matrix.reported if column.suites]
    if len(columns) < 2 or version_axes(matrix.reported):
        return ""
    disagreeing = (
        [other.name, failure.column.name]
        for failure in matrix.failures
        for other in columns
        if (result := other.result(failure.suite, failure.test)) and result.status.is_good
    )
    numbered = [column.name for column in columns if any(map(str.isdigit, column.name))]
    pair = next(disagreeing, numbered[:2])
    if len(pair) < 2:
        return ""
    return (
        "No two columns are named alike but for one version, so no versions were compared. "
        f"To compare any two: kernelgrid diff {' '.join(map(shell_word, pair))}"
    )


def _turns(axis: Axis) -> Iterator[Turn]:
    latest: dict[str, dict[str, _Outcome]] = defaultdict(dict)
    for version, column in axis.columns.items():
        for suite in {**column.suites, **latest}:
            if suite == SHARDS_SUITE or column.leaves_out(suite):
                continue
            earlier, results = latest[suite], column.suites.get(suite, {})
            passes = _plain_passes(version, column, suite)
            for test in {**results, **earlier}:
                before = earlier.get(test)
                after = passes.get(test) or _outcome(version, column, suite, test)
                if after is None:
                    continue
                if before and before.status is not after.status and (kind := _kind(before, after)):
                    yield _turn(axis, kind, suite, test, before, after)
                elif after.status is None:
                    continue  # there was no pass to lose
                earlier[test] = after


def _plain_passes(version: str, column: Column, suite: str) -> dict[str, _Outcome]:
    """Those of the last run, which all have one outcome."""
    if column.state is State.INSTALL_FAILED or suite not in column.suites:
        return {}
    run = column.last_run
    results, notable = column.suites[suite], column.notable[suite]
    tests = [test for test, one in results.items() if one.run is run and test not in notable]
    return dict.fromkeys(tests, _Outcome(version, run, Status.PASSED, Status.PASSED))


def _outcome(version: str, column: Column, suite: str, test: str) -> _Outcome | None:
    """None, if the column says nothing of the test."""
    last, result = column.last_run, column.result(suite, test)
    if column.state is State.INSTALL_FAILED:
        return _Outcome(version, last, None, column.state, reason_of(column.reason))
    if result and not (result.is_outdated and column.was_prevented(suite, result)):
        if _was_cut_off(column, result):
            return None
        why = "" if result.status.has_run else reason_of(result.message)
        return _Outcome(
            version, result.run, result.status, result.status, why, result.is_quarantined
        )
    if not column.state.has_started:
        return None
    words = "not run" if result else State.ABSENT
    obstacle = column.obstacle(suite, test)
    if obstacle and not _was_cut_off(column, obstacle[1]):
        return _Outcome(version, obstacle[1].run, None, words, _why(*obstacle))
    if result or not _came_to_every_test(column):
        return None
    if last.id and suite not in column.suites:
        return None  # matrix.toml does not give it that suite
    return _Outcome(version, last, None, words)


def _was_cut_off(column: Column, result: Result) -> bool:
    return result.status is Status.MISSING and column.state is State.INTERRUPTED


def _came_to_every_test(column: Column) -> bool:
    """Of the suites that were selected."""
    if SHARDS_SUITE in column.suites:
        return False
    return column.is_complete or all(run.ran_all_selected for run in column.current_runs)


def _why(place: str, result: Result) -> str:
    name = "the suite" if place == WHOLE_SUITE else place
    fate = "failed" if result.status.is_bad else f"is {result.status}"
    return ": ".join(filter(None, [f"{name} {fate}", reason_of(result.message)]))


def _kind(before: _Outcome, after: _Outcome) -> ChangeKind | None:
    if after.status and is_down_to_chance(
        before.is_quarantined, after.is_quarantined, after.status
    ):
        return None
    if before.status is None:  # it passed in a version before that one
        if after.status is None or not (after.status.is_good or after.status.is_bad):
            return None
        return classify(Status.SKIPPED, after.status)
    if after.status is None:
        return ChangeKind.REGRESSION if before.status.is_good else None
    return classify(before.status, after.status)


def _turn(
    axis: Axis, kind: ChangeKind, suite: str, test: str, before: _Outcome, after: _Outcome
) -> Turn:
    is_loss = kind is ChangeKind.REGRESSION and bool(before.status and before.status.is_good)
    how = f"{before.words} -> {after.words}"
    if axis.label:
        how += f" ({axis.label} {before.version} -> {after.version})"
    if before.run.source != after.run.source:
        kind = ChangeKind.MARKED
        how += f", but the source differs too ({before.run.source_name} -> {after.run.source_name})"
    return Turn(
        kind,
        axis.columns[after.version].name,
        suite,
        test,
        sys.intern(how),  # thousands of turns may say the same
        older=axis.columns[before.version].name,
        is_loss=is_loss,
        is_known=after.status is Status.XFAILED,
        why=after.why,
    )
