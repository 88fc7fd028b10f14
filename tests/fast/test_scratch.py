"""The scratch project, on which the other tests rely, hides no fault."""

import json
import sys
import textwrap

import pytest

from support.scratch import TRACEBACK, has_own_traceback

OURS, THEIRS = "/site/kernelgrid/cli.py", "/project/check.py"


@pytest.mark.parametrize(
    ("files", "margin", "is_ours"),
    [
        ([OURS], "", True),
        ([OURS, "/lib/json/decoder.py"], "", True),
        ([THEIRS], "", False),
        ([OURS, THEIRS], "    ", False),
        ([THEIRS, OURS], "INTERNALERROR> ", True),
    ],
)
def test_whose_traceback(files, margin, is_ours):
    frames = "".join(f'  File "{file}", line 1, in f\n    f()\n' for file in files)
    traceback = textwrap.indent(f"{TRACEBACK}:\n{frames}KeyError: 1\n", margin)
    assert has_own_traceback(f"before\n{traceback}after\n") is is_ours


def test_a_crash_does_not_pass_for_an_exit_with_1(project):
    crash = project.write("kernelgrid/crash.py", "1 / 0")
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        project.call(sys.executable, crash, code=1)


def test_tests_of_one_name_do_not_hide_each_other(project):
    statuses = {"a.py::test_x": "failed", "b.py::test_x": "passed", "b.py::test_y": "passed"}
    results = {test: {"cpu": {"status": status}} for test, status in statuses.items()}
    project.write("reports/matrix.json", json.dumps({"results": {"unit": results}}))
    assert project.statuses() == {
        "a.py::test_x": "failed",
        "b.py::test_x": "passed",
        "test_y": "passed",
    }
