"""kernel_test in a user's project, under kernelgrid and under plain pytest."""

import sys

import junitparser

TESTS = """
import ctypes, os, torch
from kernelgrid import Unsupported
from kernelsuites import kernel_test

def double(x): return 2 * x

def crashes(x):
    if x.shape[1] == 129:
        ctypes.string_at(0)
    return 2 * x

def refuses(x): raise Unsupported("needs a newer chip")

def check(kernel, **options):
    return kernel_test(kernel, double, {"x": "rows width"}, dtypes="float32", examples=0, **options)

test_right = check(double, timed=[{"rows": 64}])
test_wrong = check(lambda x: 2 * x + (x.shape[1] > 128))
test_refuses = check(refuses)

class TestInAClass:
    test_crashes = check(crashes)
"""
PYTEST = [sys.executable, "-m", "pytest", "-k", "values or timing"]


def test_under_kernelgrid(project, all_plugins):
    project.write("tests/test_a.py", TESTS)
    project.configure(
        'pytest = ["tests", "-k", "values or timing"]\nworkers = 1', 'preload = ["torch"]'
    )
    output = project.run(code=1)
    results = project.results()
    assert project.statuses() == {
        "test_right[values-float32]": "passed",
        "test_right[timing-rows=64-float32]": "passed",
        "test_wrong[values-float32]": "failed",
        "test_refuses[values-float32]": "unsupported",
        "test_crashes[values-float32]": "crashed",
    }
    assert results["test_right[timing-rows=64-float32]"]["microseconds"] > 0
    assert results["test_wrong[values-float32]"]["budget_used"] > 1
    assert "cases=[{'rows': 1, 'width': 129}]" in output
    right, wrong = results["test_right[values-float32]"], results["test_wrong[values-float32]"]
    assert (right["op"], "op" in wrong) == ("double", False)
    assert (wrong["file"], wrong["line"]) == ("tests/test_a.py", 18)
    message = results["test_crashes[values-float32]"]["message"]
    assert message.endswith("while running the case {'rows': 13, 'width': 129}")


def test_under_plain_pytest(project):
    project.write("tests/test_a.py", TESTS)
    output = project.call(
        *PYTEST, "--deselect=tests/test_a.py::TestIn", "--junitxml=out.xml", code=1
    )
    assert "1 failed, 2 passed, 1 skipped" in output
    assert "width 129 fails, 128 passes." in output
    (suite,) = junitparser.JUnitXml.fromfile(str(project.root / "out.xml"))
    names = {one.name for one in next(iter(suite)).child(junitparser.Properties)}
    assert names == {"budget_used", "checked"}

    output = project.call(*PYTEST, "tests/test_a.py::TestInAClass", code=-11)
    assert "in the case {'rows': 13, 'width': 129}" in output


def test_only_kernel_test_needs_hypothesis(project):
    project.write("conftest.py", "import sys\nsys.modules['hypothesis'] = None")
    project.write(
        "test_a.py",
        """
        import torch
        from kernelsuites import assert_close, kernel_test
        def test_values_in_one_line(): assert_close(torch.ones(3), torch.abs, -torch.ones(3))
        test_a = kernel_test(torch.abs, torch.abs, {"input": "n"}, dtypes="float32")
        """,
    )
    output = project.call(*PYTEST, code=1, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "1 failed, 1 passed" in output
    assert "kernel_test needs the package hypothesis" in output
