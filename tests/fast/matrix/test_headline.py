"""The one verdict, and the exit code that follows from it."""

from dataclasses import replace

import pytest

from kernelgrid.matrix.changes import compare
from kernelgrid.matrix.gate import judge_report
from kernelgrid.matrix.merge import column_of
from kernelgrid.matrix.report import Report
from kernelgrid.model.column import absent_column
from kernelgrid.views import markdown, terminal
from support.records import column, matrix, passed, proven, record

CPU = column("cpu", {"t": "passed"})
GPU = absent_column("gpu")


def report(*columns, optional=(), run="", **fields):
    return Report(replace(matrix(*columns), optional=frozenset(optional), run=run), **fields)


def on_device(**tests):
    return column("gpu", tests, evidence="device")


def rerun(tests, **fields):
    later = record("cpu", tests, id="later", started="2027", is_partial=True, **fields)
    return column_of([record("cpu", {"t": "passed"}), later])


WELL, NOT_WELL, BUT = "All is well.", "Not all is well: ", "Incomplete: nothing failed, but "
VERDICTS = [
    (report(CPU), 0, WELL),
    (report(CPU, GPU), 0, BUT + "1 environment never reported (gpu)."),
    (report(CPU, GPU, optional=["gpu"]), 0, WELL),
    (report(CPU, GPU, planned=["cpu"]), 0, WELL),
    (
        report(CPU, GPU, optional=["gpu"], planned=["cpu", "gpu"]),
        0,
        BUT + "1 environment never reported (not required: gpu).",
    ),
    (
        report(CPU, GPU, required=["gpu"]),
        1,
        NOT_WELL + "1 environment never reported (required: gpu).",
    ),
    (report(CPU, required=["gpu"]), 1, NOT_WELL + "1 required environment fell short (gpu)."),
    (
        report(CPU, column("gpu", {}, state="no-device")),
        0,
        BUT + "1 environment found no device (gpu).",
    ),
    (
        report(CPU, column("gpu", {}, state="install-failed")),
        0,
        NOT_WELL + "1 environment did not install (gpu).",
    ),
    (
        report(CPU, column("gpu", {}, state="interrupted")),
        1,
        NOT_WELL + "1 environment did not run to the end (gpu).",
    ),
    (report(CPU, on_device(t="skipped")), 0, BUT + "nothing passed in gpu."),
    (report(on_device(t="skipped")), 3, NOT_WELL + "nothing passed."),
    (report(on_device(t="failed")), 1, NOT_WELL + "1 bad result from 1 cause (gpu)."),
    (
        report(CPU, on_device(t="failed"), optional=["gpu"]),
        0,
        NOT_WELL + "1 bad result from 1 cause (not required: gpu).",
    ),
    (
        report(on_device(t=passed(device="cpu"))),
        0,
        NOT_WELL + "1 pass never touched the device (gpu).",
    ),
    (report(on_device(t=passed(device="cpu"), u=proven())), 0, WELL),
    (
        report(CPU, column("gpu", {}, id="now", state="no-device"), run="now"),
        0,
        BUT + "1 environment found no device (gpu).",
    ),
    (
        report(CPU, column("gpu", {}, id="now", state="no-device"), run="now", optional=["gpu"]),
        0,
        BUT + "this run ran no test.",
    ),
    (report(rerun({}), run="later"), 0, BUT + "this run ran no test."),
    (report(rerun({"u": "passed"}, commit="new")), 0, BUT + "1 result is outdated (cpu)."),
    (
        report(column("sdk-1", {"t": "passed"}), column("sdk-2", {"t": "xfailed"})),
        0,
        "All is as expected, but 1 test that passed in sdk-1 is a known failure in sdk-2.",
    ),
    (
        report(column("sdk-1", {"t": "passed"}), column("sdk-2", {"u": "passed"}, commit="new")),
        0,
        NOT_WELL + "1 test that passed in sdk-1 does not in sdk-2, on other source.",
    ),
]


@pytest.mark.parametrize(("report", "code", "sentence"), VERDICTS)
def test_the_views_open_with_the_verdict_and_the_exit_code_follows(report, code, sentence, capsys):
    assert report.headline.sentence == sentence
    assert judge_report(report).code == code
    assert (report.headline.level == "bad") == bool(code)
    assert markdown.render(report).partition("\n")[0].endswith(f" **{sentence}**")
    terminal.show_report(report)
    assert " ".join(capsys.readouterr().out.split()).startswith(sentence)


def test_what_is_no_concern_stands_under_the_sentence():
    gpu = on_device(t=passed(device="cpu"), u=proven())
    assert report(gpu, absent_column("tpu"), optional=["tpu"]).headline.notes == [
        "2 passes in 1 environment, 1 on a device",
        "1 environment never reported (not required: tpu)",
        "1 pass never touched the device (gpu)",
    ]


def test_regressions_name_each_case_even_of_a_deleted_test_or_a_lost_column():
    both = {"kept": "passed", "deleted": "passed"}
    old = matrix(column("cpu", both), column("gpu", both))
    new = matrix(column("cpu", {"kept": "passed"}), GPU)
    point = Report(new, compare(old, new)).headline.points[0]
    assert point.text == "3 regressions of 2 tests since the baseline (cpu, gpu)"
    assert {(case.env, case.test) for case in point.cases} == {
        ("cpu", "deleted"),
        ("gpu", "deleted"),
        ("gpu", "kept"),
    }
