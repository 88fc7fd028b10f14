"""`kernelgrid diff` and `report --baseline`."""

import json

import pytest

from support.records import column, passed


@pytest.fixture
def before(project):
    old = {"a": "passed", "b": "failed", "c": passed(microseconds=10), "d": "skipped"}
    project.store(column("cpu", old), column("gpu", {"a": "passed"}))
    project.kernelgrid("report", "results.xml", "--out", "old", code=1)
    return project


def test_a_regression_fails_a_report_in_which_nothing_is_bad(before):
    new = {"a": "skipped", "b": "passed", "c": passed(microseconds=20), "e": "passed"}
    before.store(column("cpu", new))
    before.kernelgrid("report", "results.xml")
    report = before.kernelgrid("report", "results.xml", "--baseline", "old/matrix.json", code=1)
    diff = before.kernelgrid("diff", "old/matrix.json", "reports/matrix.json", code=1)
    for said in (
        "Regressions (2)\n    cpu unit::a: passed -> skipped\n    gpu unit::a: passed -> absent",
        "Fixes (1)\n    cpu unit::b: failed -> passed",
        "New tests (1)\n    cpu unit::e",
        "Vanished tests (1)\n    cpu unit::d",
        "cpu unit::c: 2.00x slower",
    ):
        assert said in report
        assert said in diff
    assert before.read("reports/matrix.md").split("\n\n")[2] == "**Regressions (2)**"
    assert before.kernelgrid("diff", "old", "old") == "No change.\n"


def test_a_plan_limits_what_is_compared(before):
    before.store(column("gpu", {"a": "passed"}))
    before.write("plan.json", json.dumps({"include": [{"env": "gpu"}]}))
    before.kernelgrid("report", "results.xml", "--baseline", "old", "--plan", "plan.json")
    before.write("plan.json", "[]")
    assert "not what" in before.kernelgrid("report", "results.xml", "--plan", "plan.json", code=2)


def test_two_columns(project):
    history = {"sdk-1.0": "passed", "sdk-1.1": "failed", "sdk-2.0": "failed"}
    project.store(*(column(name, {"t": status}) for name, status in history.items()))
    project.kernelgrid("report", "results.xml", code=1)
    assert "broke in sdk-1.1: unit::t" in project.kernelgrid("diff", "sdk-1.0", "sdk-2.0", code=1)
    assert "Fixes (1)" in project.kernelgrid("diff", "sdk-2.0", "sdk-1.0")
    assert "Did you mean 'sdk-2.0'?" in project.kernelgrid("diff", "sdk-1.0", "sdk2.0", code=2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"format": 2}', "format 2, which needs a newer kernelgrid"),
        ('{"format": 1, "envs": {}', "not JSON"),
        ("[" * 100_000, "not JSON"),
        (
            '{"format": 1, "envs": {}, "results": {"s": {"t": {"x": {}}}}}',
            "at results.s.t.x.status",
        ),
        ('{"format": 1, "envs": {}, "results": {"s": {"t": {"x": {"status": "passed"}}}}}', "'x'"),
    ],
    ids=["newer", "cut", "deep", "key", "column"],
)
def test_a_file_that_is_no_matrix_is_refused_by_name(project, text, said):
    project.write("a.json", text)
    output = project.kernelgrid("diff", "a.json", "a.json", code=2)
    assert "a.json: " in output
    assert said in output
