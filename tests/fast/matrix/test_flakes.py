"""Flake rates from history, the remarks on them, and what a quarantine does to a comparison."""

from datetime import date, timedelta

import pytest

from kernelgrid.matrix.changes import compare_columns
from kernelgrid.matrix.flake_remarks import CLEAN, FLAKY
from kernelgrid.matrix.flakes import flakes_in
from kernelgrid.matrix.merge import column_of
from kernelgrid.matrix.report import Report
from kernelgrid.model.history import History
from kernelgrid.model.repeats import add_up
from kernelgrid.model.words import Status
from support.records import column, matrix, record, result

QUIET = result("passed", is_quarantined=True)
NOISY = result("xfailed", listed_status=Status.FAILED, is_quarantined=True)


def repeated(statuses):
    return add_up(list(map(result, statuses.split())))


def runs(*outcomes, days=0):
    """Each is the result of `a`, or that with the fields in which its run differs."""
    records = []
    for number, outcome in enumerate(outcomes):
        one, fields = outcome if isinstance(outcome, tuple) else (outcome, {})
        day = date(2026, 1, 1) + timedelta(number * days)
        same = {"id": f"{number:03}", "started": f"{day}T00:00", "commit": "c1", "setup": "s"}
        records.append(record("cpu", {"steady": "passed", "a": one}, **same | fields))
    return records


def rates(*outcomes):
    flakes = flakes_in(History.of(runs(*outcomes)).table("cpu"))
    return {test: str(flake) for (_, test), flake in flakes.items()}


def remarks(records):
    report = Report(matrix(column_of(records[-1:])), history=History.of(records))
    return [(remark.heading, remark.text) for remark in report.remarks]


@pytest.mark.parametrize("change", [{"commit": "c2"}, {"edits": "e"}, {"setup": "other"}])
def test_a_break_and_its_fix_are_no_flake(change):
    assert rates("passed", ("failed", change), ("failed", change), "passed") == {}


def test_without_a_commit_only_the_attempts_of_one_run_are_compared():
    unknown = {"commit": ""}
    assert rates(("passed", unknown), ("failed", unknown)) == {}
    assert rates((repeated("passed failed"), unknown)) == {"a": "failed 1 of 2 attempts (50%)"}


def test_attempts_within_and_across_runs_count_where_both_kinds_occur():
    broken, later = {"commit": "c2"}, {"commit": "c3"}
    first = [repeated("passed failed passed"), "skipped", "passed", ("failed", broken)]
    assert rates(*first) == {"a": "failed 1 of 4 attempts (25%) at c1"}
    assert rates(*first, (NOISY, later), (QUIET, later)) == {
        "a": "failed 2 of 6 attempts (33%) at 2 commits, last at c3"
    }


def test_an_excused_attempt_and_pytests_own_xfail_are_no_flakes():
    excused = result("passed", attempts=repeated("failed passed").attempts)
    assert rates(excused, "xfailed", "passed") == {}


def test_a_flaky_result_is_remarked_on_without_a_history():
    report = Report(matrix(column("cpu", {"a": repeated("passed crashed passed passed")})))
    assert [one.text for one in report.remarks] == ["cpu unit::a: failed 1 of 4 attempts (25%)"]


@pytest.mark.parametrize(
    ("passes", "days", "heading"),
    [
        (99, 0, FLAKY),
        (100, 0, CLEAN),
        (14, 1, FLAKY),
        (15, 1, CLEAN),
        (9, 7, FLAKY),
        (10, 7, CLEAN),
    ],
)
def test_a_quarantined_test_is_flaky_until_it_has_long_been_clean(passes, days, heading):
    found = remarks(runs(QUIET, NOISY, *[QUIET] * passes, days=days))
    assert [one for one, _ in found] == [heading]


def test_repeats_count_towards_being_clean_and_skips_do_not_end_it():
    sixty = result("passed", attempts=repeated("passed " * 60).attempts, is_quarantined=True)
    assert remarks(runs(NOISY, sixty, "skipped", sixty)) == [
        (CLEAN, "cpu unit::a: passed 120 times in a row, so it can leave expected.toml")
    ]


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (QUIET, NOISY, None),
        (NOISY, QUIET, None),
        ("passed", NOISY, None),
        (NOISY, "passed", None),
        ("failed", QUIET, None),
        (QUIET, "failed", "regression"),
        (QUIET, "skipped", "regression"),
    ],
)
def test_a_quarantined_result_is_neither_a_regression_nor_a_fix(before, after, kind):
    old, new = (
        column(f"sdk-{version}", {"a": one}, template="sdk-{version}", axes={"version": version})
        for version, one in (("1", before), ("2", after))
    )
    assert [change.kind for change in compare_columns(old, new)] == [kind or "marked"]
    assert [turn.kind for turn in Report(matrix(old, new)).turns] == ([kind] if kind else [])
