"""Quarantines and `until` in expected.toml: reading them, and what `expect` writes."""

import tomllib
from datetime import date, timedelta

import pytest

from kernelgrid import cli
from kernelgrid.base.errors import UsageError
from kernelgrid.config import dates, expected
from kernelgrid.config.project import DEFAULT_PATH, load
from kernelgrid.matrix.flake_remarks import EXPIRED
from kernelgrid.matrix.merge import column_of
from kernelgrid.matrix.report import Report
from kernelgrid.model.repeats import add_up
from kernelgrid.storage import history_folder
from kernelgrid.storage.gather import gather
from support.records import record, result

ENTRY = '# Ask Kim.\n[[known]]\ntest = "unit::a*"  # all\nstatus = "flaky"\nreason = "a race"\n'
MIXED = add_up([result("passed"), result("failed")])


@pytest.fixture
def project(project, monkeypatch):
    project.configure()
    monkeypatch.chdir(project.root)
    return project


def have_run(project, *runs, commits=None):
    for number, tests in enumerate(runs):
        commit = commits[number] if commits else "c1"
        started = f"2026-01-01T00:{number:02}:00+00:00"
        last = record("cpu", tests, id=str(number), started=started, commit=commit, setup="s")
        history_folder.add(project.root / "reports", last)
    project.store(column_of([last]), name="reports/cpu/unit.xml")


def expect(project, *arguments):
    assert cli.main(["expect", *arguments]) == 0
    known = tomllib.loads(project.read("ci/expected.toml")).get("known", [])
    return [(entry["test"], entry["status"], entry.get("until")) for entry in known]


def in_days(days):
    return dates.today() + timedelta(days)


@pytest.mark.parametrize(
    "until",
    [
        "2027-03-01",
        "2027-03-01T18:00:00Z",
        '"2027-03-01"',
        '" 2027/3/1 "',
        '"1st March 2027"',
        '"Mar 1, 2027"',
        "20270301",
    ],
)
def test_a_day_is_read_as_people_write_it(project, until):
    [entry] = expected.load(project.write("ci/expected.toml", f"{ENTRY}until = {until}"))
    assert entry.until == date(2027, 3, 1)


@pytest.mark.parametrize(
    "until", ['"01/03/2027"', "01.03.2027", "2027/03/01", "2027-02-30", '"soon"', "30", "true"]
)
def test_any_other_day_is_refused_with_the_way_to_write_it(project, until):
    with pytest.raises(UsageError, match="year-month-day"):
        expected.load(project.write("ci/expected.toml", f"{ENTRY}until = {until}"))


@pytest.mark.parametrize(("days", "applies"), [(0, True), (-1, False)])
def test_an_entry_applies_through_its_last_day_and_is_then_reported(project, days, applies):
    path = project.write("ci/expected.toml", f"{ENTRY}until = {in_days(days)}")
    assert bool(expected.applicable(expected.load(path), "cpu", {})) is applies
    have_run(project, {"a": "passed"})
    for sources in ([], ["reports/cpu"]):
        report = Report(gather(sources, load(DEFAULT_PATH, project.root)).matrix)
        assert [remark.heading for remark in report.remarks] == ([] if applies else [EXPIRED])


def test_flaky_tests_are_quarantined_and_broken_ones_listed(project):
    have_run(
        project,
        {"now": "passed", "earlier": "failed", "fails": "passed", "broken": "failed"},
        {"now": MIXED, "earlier": "passed", "fails": "failed", "broken": "failed"},
    )
    assert sorted(expect(project, "--reason", "a race")) == [
        ("unit::broken", "failed", None),
        *((f"unit::{test}", "flaky", in_days(30)) for test in ("earlier", "fails", "now")),
    ]
    written = project.read("ci/expected.toml")
    expect(project, "--reason", "again")
    assert project.read("ci/expected.toml") == written


def test_without_a_reason_a_flaky_test_is_only_named(project, capsys):
    have_run(project, {"a": MIXED})
    assert cli.main(["expect"]) == 0
    assert "unit::a" in capsys.readouterr().out
    assert not (project.root / "ci/expected.toml").exists()


@pytest.mark.parametrize(("failures", "status"), [(4, "flaky"), (5, "failed")])
def test_a_test_that_was_flaky_can_still_break(project, failures, status):
    broken = add_up([result("failed")] * failures)
    have_run(project, {"a": MIXED}, {"a": broken}, commits=["c1", "c2"])
    day = in_days(3)
    assert expect(project, "--reason", "x", "--until", str(day)) == [("unit::a", status, day)]


def test_only_prune_removes_a_quarantine_and_only_when_it_has_long_been_clean(project):
    project.write("ci/expected.toml", ENTRY)
    clean = add_up([result("passed")] * 100)
    have_run(project, {"a1": clean, "a2": "passed"})
    expect(project, "--prune")
    have_run(project, {"a1": "passed", "a2": "passed"}, {"a1": clean, "a2": clean})
    expect(project)
    expect(project, "--prune", "--test", "unit::a1")
    assert project.read("ci/expected.toml") == ENTRY
    assert expect(project, "--prune") == []
    assert "# Ask Kim." in project.read("ci/expected.toml")


def test_an_expired_quarantine_is_renewed_if_still_flaky_or_else_left_for_prune(project):
    project.write("ci/expected.toml", f"{ENTRY}until = 2020-01-01\n")
    have_run(project, {"a1": "passed"})
    assert expect(project, "--reason", "x") == [("unit::a*", "flaky", date(2020, 1, 1))]
    assert expect(project, "--prune") == []

    project.write("ci/expected.toml", f"{ENTRY}until = 2020-01-01  # for now\n")
    have_run(project, {"a1": "passed"}, {"a1": MIXED})
    assert expect(project, "--reason", "a race") == [("unit::a*", "flaky", in_days(30))]
    assert project.read("ci/expected.toml") == f"{ENTRY}until = {in_days(30)}  # for now\n"
