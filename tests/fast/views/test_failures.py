"""What the views say of a failure: its place, its row's name, and the command for its cause."""

from dataclasses import replace

import pytest

from kernelgrid.matrix.report import Report
from kernelgrid.model.facts import Facts
from kernelgrid.model.locations import Location
from kernelgrid.storage import junit_writer, matrix_json
from kernelgrid.storage.gather import gather
from kernelgrid.views import github, markdown
from kernelgrid.views.rows import rows_of
from support.records import column, matrix, passed, result


def failing(*tests):
    return dict.fromkeys(tests, result("failed", "out of memory"))


def cause_of(*columns):
    [cause] = Report(matrix(*columns)).causes
    return cause.rerun.replace("run --kg-test ", ""), cause.rerun_note


MANY = failing(*(f"t[{number}]" for number in range(12)))


@pytest.mark.parametrize(
    ("tests", "command", "note"),
    [
        (failing("t[a*b]"), "'unit::t[a*b]'", ""),
        (MANY, "unit::t", "runs all 12"),
        (MANY | {"t[x]": "passed"}, "'unit::t[0]'", "runs 1 of the 12"),
        (failing("a", "b"), "unit::a --kg-test unit::b", "runs all 2"),
    ],
)
def test_one_cause_has_one_command(tests, command, note):
    assert cause_of(column("cpu", tests, command="run")) == (command, note)


def test_a_command_says_what_else_it_runs_or_leaves_out():
    columns = [column(name, MANY, command="run") for name in ("cpu", "gpu")]
    assert cause_of(*columns) == ("unit::t", "runs 12 of the 24")
    script = column("cpu", MANY, command="run", scripts=("unit",))
    assert cause_of(script) == ("'unit::t[0]'", "runs the whole script")


def of_op(op):
    return replace(result("passed"), facts=Facts(location=Location("a.py", 7), op=op))


def test_rows_are_named_for_their_ops_and_stay_apart(tmp_path):
    tests = {"a.py::x[1]": of_op("norm"), "a.py::y": of_op("add"), "a.py::z": of_op("add")}
    stored = matrix(column("cpu", tests | {"a.py::plain": "passed"}, scripts=("other",)))
    (tmp_path / "a.xml").write_text("".join(junit_writer.merged(stored.columns.values())))
    (tmp_path / "a.json").write_text(matrix_json.dumps(stored))
    for read in (
        gather([str(tmp_path / "a.xml")], None).matrix,
        matrix_json.load(tmp_path / "a.json"),
    ):
        assert [row.label for row in rows_of(read, 9)] == ["norm", "add (y)", "add (z)", "plain"]
        assert read.columns["cpu"].result("unit", "a.py::y").location == Location("a.py", 7)
        assert read.columns["cpu"].last_run.scripts == ("other",)


def foreign_report(tmp_path, cases, suite="s"):
    path = tmp_path / "gpu.xml"
    path.write_text(f'<testsuites><testsuite name="{suite}">{cases}</testsuite></testsuites>')
    return Report(gather([str(path)], None).matrix)


@pytest.mark.parametrize(
    ("suite", "attributes", "body", "place"),
    [
        ("s", 'file="a.cu" line="7"', "", "a.cu:7"),
        ("pytest", 'file="a.py" line="7"', "", "a.py:8"),  # pytest counts from 0
        ("s", 'file="a.cu" line="x"', "", "a.cu"),
        ("s", 'file="a.cu" line="7"', '<failure message="m"/>', "a.cu:7"),
        ("s", 'file="a.cu" line="7"', '<failure message="b.cu:9&#10;m"/>', "b.cu:9"),
        ("s", "", '<failure file="b.cpp" line="3"/>', "b.cpp:3"),
        ("s", "", "<failure>FAILED:\n  CHECK(0)\nat /w/c.cpp:19</failure>", "/w/c.cpp:19"),
        ("s", "", "<failure>thread 't' panicked at src/a.rs:4:9:</failure>", "src/a.rs:4"),
        ("s", "", "<failure>a.py:2: in t\n/site-packages/b.py:9: in f</failure>", "a.py:2"),
        ("s", "", "<failure>localhost:80 refused</failure>", "None"),
    ],
)
def test_the_place_in_another_tools_file(tmp_path, suite, attributes, body, place):
    report = foreign_report(tmp_path, f'<testcase name="t" {attributes}>{body}</testcase>', suite)
    [(_, _, found)] = report.matrix.columns["gpu"].results()
    assert str(found.location) == place


def test_googletests_failures_are_causes_of_their_own_each_annotated_at_its_line(
    tmp_path, monkeypatch, capsys
):
    reasons = {12: "Expected equality", 88: "HIP error 2", 203: "HIP error 719"}
    cases = "".join(
        f'<testcase classname="Gemm" name="t{line}">'
        f'<failure message="/built/here/gemm_test.cu:{line}&#10;{reason}"/></testcase>'
        for line, reason in reasons.items()
    )
    report = foreign_report(tmp_path, cases)
    assert [cause.headline for cause in report.causes] == list(reasons.values())
    assert "3 bad results from 3 causes" in markdown.render(report)
    (tmp_path / "gemm_test.cu").touch()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    github.summarise(report, tmp_path)
    for line, annotation in zip(reasons, capsys.readouterr().out.splitlines(), strict=True):
        assert f",file=gemm_test.cu,line={line}::" in annotation


def test_only_figures_that_few_results_have_are_listed():
    tests = {"a": passed(triton_launches=22, budget_used=0.1), "b": passed(latency=3)}
    assert Report(matrix(column("cpu", tests))).figure_lines == ["cpu unit::b: latency 3"]


def test_passes_that_launched_no_kernel_are_pointed_out():
    idle, busy = passed(triton_launches=0), passed(triton_launches=2)
    tests = {"a[1]": idle, "a[2]": idle, "a[3]": busy, "b": passed()}
    report = Report(matrix(column("sim", tests), column("other", {"a[1]": busy})))
    [remark] = report.remarks
    assert remark.text == "sim: 2 cases of unit::a"
    assert [place.test for place in remark.cases] == ["a[1]", "a[2]"]
    assert "Passed without launching a Triton kernel" in markdown.render(report)
