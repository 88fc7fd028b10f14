"""`kernelgrid diff`, given runs from the history."""

import itertools
import subprocess
from dataclasses import replace

import pytest

from kernelgrid.cli import main
from kernelgrid.model.shards import Shard
from kernelgrid.storage import history_folder, matrix_json
from support.records import column, matrix, passed, proven, record

A, B, C = "aaaa11112222", "bbbb11112222", "bbbb99990000"
BOTH = {"f.py::a": "passed", "g.py::b": "passed"}


@pytest.fixture
def keep(tmp_path, monkeypatch):
    """Adds a run to the history, and returns its id. Each is later than the one before."""
    monkeypatch.chdir(tmp_path)
    numbers = itertools.count(10)

    def keep(env, commit, tests, suite="unit", **fields):
        number = next(numbers)
        fields = {
            "id": f"{number}00c0ffee00",
            "started": f"2026-01-{number}T00:00:00+00:00",
        } | fields
        made = record(env, tests, commit=commit, **fields)
        suites = {suite: made.suites["unit"]} if tests else {}
        history_folder.add(tmp_path / "reports", replace(made, suites=suites))
        return fields["id"]

    return keep


@pytest.fixture
def diff(capsys):
    def diff(*words, code):
        status, said = main(["diff", *words]), capsys.readouterr()
        assert status == code, said
        return said.out + said.err

    return diff


def test_each_way_to_name_a_run(keep, diff):
    first, second = keep("cpu", A, BOTH), keep("cpu", B, BOTH | {"f.py::a": "failed"})
    for old, new in [
        (f"cpu@{A}", f"cpu@{B}"),
        ("cpu@AAAA", f"cpu@{B}{'0' * 28}"),
        (first, second[:5]),
        (f"cpu@{first}", f"@{second}"),
        ("@aaaa", "bbbb"),
        ("aaaa", "cpu@bbbb"),
    ]:
        said = diff(old, new, code=1)
        assert said.startswith(f"from cpu@{first}: {A}, 2026-01-10 00:00 UTC\n  to cpu@{second}")
        assert "Regressions (1)\n    cpu unit::f.py::a: passed -> failed" in said
        assert "Fixes (1)" in diff(new, old, code=0)


def test_a_revision_of_git(keep, diff):
    def git(*words):
        who = ("-c", "user.name=A", "-c", "user.email=a@example.com")
        return subprocess.check_output(["git", *who, *words], text=True).strip()

    git("init", "-q")
    for status in ("", "passed", "failed"):
        git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "step")
        if status:
            keep("cpu", git("rev-parse", "--short=12", "HEAD"), {"t": status})
    assert "passed -> failed" in diff("cpu@HEAD~1", "HEAD", code=1)
    assert "no kept run of cpu is from HEAD~2 (" in diff("cpu@HEAD~2", "HEAD", code=2)


def test_a_run_and_the_current_results(keep, diff, tmp_path):
    keep("gpu", A, {"t": proven(), "u": passed(budget_used=0.2)}, evidence="device")
    now = column("gpu", {"t": "passed", "u": passed(budget_used=0.7)})
    (tmp_path / "reports/matrix.json").write_text(matrix_json.dumps(matrix(now)))
    for new in ("gpu", "reports/matrix.json"):
        said = diff("gpu@aaaa", new, code=1)
        assert "unit::t: evidence device -> host" in said
        assert "unit::u: budget 20% -> 70%" in said


@pytest.mark.parametrize(("commit", "is_warned"), [(A, False), (B, True), ("", False)])
def test_two_columns_of_different_commits_get_a_warning(keep, diff, tmp_path, commit, is_warned):
    keep("old", A, BOTH)
    columns = (
        column("old", {"t": "passed"}, commit=A),
        column("new", {"t": "failed"}, commit=commit),
    )
    (tmp_path / "reports/matrix.json").write_text(matrix_json.dumps(matrix(*columns)))
    said = diff("old", "new", code=1)
    assert ("different commits" in said) == (f"({A}: old; {B}: new)" in said) == is_warned


def test_two_commits_compare_the_environments_that_both_have(keep, diff):
    keep("cpu", A, BOTH), keep("gpu", A, BOTH), keep("cpu", B, BOTH), keep("trn", C, BOTH)
    said = diff(A, B, code=0)
    assert f"Not compared, since {B} has no run of it: gpu" in said
    assert "No change." in said
    assert "no environment in common" in diff(B, C, code=2)
    assert "No change." in diff(f"cpu@{B}", f"trn@{C}", code=0)


def test_shards_are_one_run(keep, diff):
    keep("cpu", A, BOTH)
    first = keep("cpu", B, {"f.py::a": "passed"}, shard=Shard(1, 2))
    assert "only 1 of 2 shards" in diff(A, B, code=0)
    second = keep("cpu", B, {"g.py::b": "failed"}, shard=Shard(2, 2))
    for name in (B, first, second):
        assert "Regressions (1)\n    cpu unit::g.py::b: passed -> failed" in diff(A, name, code=1)
    keep("cpu", B, {"g.py::b": "passed"}, shard=Shard(2, 2))  # that job alone is run again
    assert diff(A, B, code=0).endswith("UTC\n\nNo change.\n")


def test_what_a_run_left_out_is_neither_lost_nor_new(keep, diff):
    whole = keep("cpu", A, BOTH)
    narrowed = keep("cpu", B, {"f.py::a": "passed"}, is_partial=True)
    unselected = keep("cpu", B, {"t": "passed"}, not_selected=("unit",), suite="other")
    assert "Tests that a run left out are not compared" in diff(whole, narrowed, code=0)
    assert "unit::" not in diff(whole, unselected, code=0) + diff(unselected, whole, code=1)
    for words in ((whole, narrowed), (narrowed, whole)):
        assert "No change." in diff(*words, code=0)


@pytest.mark.parametrize(
    ("tests", "fields", "how"),
    [
        ({"f.py::a": "passed"}, {}, "passed -> absent"),
        ({"g.py": "error"}, {"is_partial": True}, "passed -> absent"),
        ({}, {"is_partial": True, "state": "install-failed"}, "passed -> install-failed"),
    ],
    ids=["removed", "not imported", "not installed"],
)
def test_what_a_run_could_not_get_to_is_lost(keep, diff, tests, fields, how):
    keep("cpu", A, BOTH), keep("cpu", B, tests, **fields)
    assert f"unit::g.py::b: {how}" in diff(A, B, code=1)


def test_a_commit_means_its_latest_whole_run_without_edits(keep, diff):
    keep("cpu", A, {"t": "failed"})
    meant = keep("cpu", A, {"t": "passed"})
    keep("cpu", A, {"t": "failed"}, is_partial=True)
    edited = keep("cpu", f"{A}-dirty", {"t": "failed"}, edits="e" * 16)
    assert diff(A, edited, code=1).startswith(f"from cpu@{meant}")
    assert f"  to cpu@{edited}" in diff(A, f"cpu@{A}-dirty", code=1)


def test_the_speed_gate(keep, diff):
    keep("cpu", A, {"t": passed(microseconds=100)}), keep("cpu", B, {"t": passed(microseconds=115)})
    assert "No change." in diff(A, B, code=0)
    assert "1.15x slower" in diff(A, B, "--max-slowdown", "10%", code=1)


def test_errors_say_what_there_is(keep, diff):
    assert "no history in reports yet" in diff("cpu@aaaa", "cpu@bbbb", code=2)
    first = keep("cpu", A, BOTH)
    keep("cpu", B, BOTH), keep("cpu", C, {}, state="install-failed")
    for word, said in [
        ("cpu@dddd", f"\n  cpu@{first}: {A}, 2026-01-10 00:00 UTC"),
        ("cpu@", "The kept runs are"),
        ("dddd", "2026-01-12 00:00 UTC, install-failed"),
        ("cpuu@aaaa", "'cpuu' has no kept runs. Did you mean 'cpu'?"),
        ("bbbb", f"bbbb is the start of several commits: {B}, {C}"),
        (f"cpu@{C}", "has no results to compare with"),
    ]:
        assert said in diff(word, f"cpu@{A}", code=2)
    assert "cannot take" in diff(A, B, "--allow-removed", code=2)
    assert "nowhere: no such" in diff(A, B, "--history", "nowhere", code=2)
