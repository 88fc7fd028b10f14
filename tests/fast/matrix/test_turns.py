"""From one version to the next, a report says what `diff` says, unless nobody ran the test."""

import pytest

from kernelgrid.matrix.changes import compare_columns
from kernelgrid.matrix.headline import Level
from kernelgrid.matrix.merge import column_of
from kernelgrid.matrix.report import Report
from support.records import column, foreign, matrix, record, result

FLASH = {f"tests/test_flash.py::test_{number}": "passed" for number in range(20)}
OTHER = {"tests/test_other.py::test_x": "passed"}
OLD = column("sdk-1", FLASH | OTHER)


def after_a_full_run(**fields):
    later = record("sdk-2", {}, id="later", started="2027", **fields)
    return column_of([record("sdk-2", FLASH | OTHER), later])


def with_file(status, message, **fields):
    return column("sdk-2", OTHER | {"tests/test_flash.py": result(status, message)}, **fields)


@pytest.mark.parametrize(
    ("new", "count", "why"),
    [
        (column("sdk-2", OTHER), 20, ""),
        (column("sdk-2", OTHER, not_selected=("slow",)), 20, ""),
        (column_of([foreign("sdk-2", OTHER)]), 20, ""),
        (column("sdk-2", OTHER | dict.fromkeys(FLASH, result("skipped", "old"))), 20, "old"),
        (with_file("skipped", "no flash"), 20, "tests/test_flash.py is skipped: no flash"),
        (with_file("error", "no flash"), 20, "tests/test_flash.py failed: no flash"),
        (with_file("error", "", is_partial=True), 20, "tests/test_flash.py failed"),
        (column("sdk-2", {"(suite)": result("crashed", "abort")}), 21, "the suite failed: abort"),
        (column("sdk-2", {}, state="install-failed", reason="no wheel"), 21, "no wheel"),
        (after_a_full_run(state="install-failed", reason="no wheel"), 21, "no wheel"),
    ],
)
def test_a_pass_that_an_upgrade_loses_is_a_regression_here_as_in_diff(new, count, why):
    report = Report(matrix(OLD, new))
    by_diff = {(one.test, one.how) for one in compare_columns(OLD, new) if one.kind == "regression"}
    assert {(turn.test, turn.how) for turn in report.turns} == by_diff
    assert {(turn.is_loss, turn.why) for turn in report.turns} == {(True, why)}
    assert report.news[0].heading == f"From version to version ({count})"
    assert report.headline.level is not Level.WELL
    assert f"{count} tests that passed in sdk-1 do not in sdk-2" in report.headline.sentence


@pytest.mark.parametrize(
    "new",
    [
        column("sdk-2", {}, state="absent"),
        column("sdk-2", {}, state="no-device"),
        column("sdk-2", {}, state="not-selected"),
        after_a_full_run(state="no-device"),
        column("sdk-2", OTHER, is_partial=True),
        column("sdk-2", dict.fromkeys(FLASH, "missing"), state="interrupted"),
        column("sdk-2", {"(suite)": "missing"}, state="interrupted"),
    ],
)
def test_what_nobody_ran_did_not_break(new):
    assert Report(matrix(OLD, new)).turns == []


def test_a_test_that_comes_back_is_mended_and_one_that_stays_away_breaks_once():
    columns = [OLD, column("sdk-2", OTHER), column("sdk-3", OTHER), column("sdk-4", FLASH | OTHER)]
    turns = {(turn.kind, turn.env, turn.how) for turn in Report(matrix(*columns)).turns}
    assert turns == {
        ("regression", "sdk-2", "passed -> absent"),
        ("fix", "sdk-4", "absent -> passed"),
    }


def test_the_tests_behind_one_obstacle_share_a_line():
    [section] = Report(matrix(OLD, with_file("skipped", "no flash"))).news
    assert section.lines == [
        "broke in sdk-2: 20 tests, such as unit::tests/test_flash.py::test_0: passed -> absent; "
        "tests/test_flash.py is skipped: no flash"
    ]


def pair(old, new):
    sides = foreign(new, {"t": "failed"}), foreign(old, {"t": "passed"})
    return Report(matrix(*(column_of([side]) for side in sides)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ubuntu-22.04-cuda-12.8", "ubuntu-22.04-cuda-13.0"),
        ("py3.11-torch2.12", "py3.11-torch2.13"),
        ("cuda-12-torch-2.12", "cuda-12-torch-2.13"),
        ("cuda12", "cuda13"),
        ("triton-3.9", "triton-3.10rc1"),
    ],
)
def test_names_that_differ_in_one_version(old, new):
    report = pair(old, new)
    assert [(turn.kind, turn.older, turn.env) for turn in report.turns] == [
        ("regression", old, new)
    ]
    assert not report.axis_hint


def test_without_an_axis_a_hint_names_the_columns_that_disagree():
    assert pair("before", "after").axis_hint.endswith("kernelgrid diff before after")
    assert not Report(matrix(column("cpu", OTHER), column("cuda", OTHER))).axis_hint
