"""The audit of unchanged tests, under plain pytest and under kernelgrid."""

import shutil
import sys
from xml.etree import ElementTree

import pytest

from support.scratch import ONLY_XDIST

ALL = "all zeros, 5% scale error, zeroed last row"
PLUGIN = 'plugins = ["kernelsuites.slack"]'
NUMPY_TESTS = """
import numpy as np
x = np.ones((2, 2))
def test_loose(): np.testing.assert_allclose(x + 0.5, x, rtol=0, atol=2)
def test_scale(): assert np.allclose(x, x, rtol=0.1)
def test_strict(): assert np.allclose(x, x)
def test_nothing(): pass
"""


def run_pytest(project, *arguments, code=0):
    """Returns what it printed, and the budget and weakness in its XML for each test."""
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", *arguments]
    output = project.call(*command, code=code, **ONLY_XDIST)
    found = {}
    for case in ElementTree.parse(project.root / "out.xml").iter("testcase"):
        values = {one.get("name"): one.get("value") for one in case.iter("property")}
        assert len(values) == len(list(case.iter("property")))
        found[case.get("name")[5:]] = values.get("budget_used"), values.get("weak")
    return output, found


def test_each_function_is_heard_in_each_form(project):
    project.write("conftest.py", "from torch.testing import assert_close")
    calls = [
        "assert_close(a, b, rtol=0, atol=2)",
        "conftest.assert_close(expected=b, actual=a, rtol=0, atol=2)",
        "torch.testing.assert_allclose(a, b, 0, 2)",
        "assert torch.allclose(a, b, 0, 2)",
        "assert torch.allclose(input=a.clone().requires_grad_(), other=b, rtol=0, atol=2)",
        "assert a.allclose(b, 0, 2)",
        "assert torch.Tensor.allclose(a, other=b, rtol=0, atol=2)",
        "assert np.allclose(b=b.numpy(), a=a.numpy(), rtol=0, atol=2)",
        "assert torch.isclose(a, b, 0, 2).all()",
        "assert torch.all(a.isclose(b, rtol=0, atol=2))",
        "close = np.isclose(a, b, 0, 2); assert close.all()",
        "assert isclose(1.5, 1, 0, 2)",
        "np.testing.assert_allclose(a, b, 0, 2, True, 'message')",
        "np.testing.assert_almost_equal(0.875, 0.5, 0)",
        "np.testing.assert_array_almost_equal([0.875], [0.5], decimal=0)",
    ]
    head = """
import conftest, numpy as np, torch
from numpy import isclose
from torch.testing import assert_close
a, b = torch.full((2, 2), 1.5), torch.ones(2, 2)
"""
    tests = "".join(f"def test_{number}(): {call}\n" for number, call in enumerate(calls))
    project.write("test_a.py", head + tests)
    output, found = run_pytest(project, "-p", "kernelsuites.slack")
    assert found == {str(number): ("0.25", ALL) for number in range(len(calls))}
    assert f"test_a.py::test_0 would also pass: {ALL}" in output


def test_what_counts_as_a_comparison_of_the_test(project):
    helper = "import torch\ndef check(x): assert torch.allclose(x, x, atol=9)"
    project.write("site-packages/library.py", helper)
    project.write("helpers.py", helper)
    project.write(
        "test_a.py",
        """
        import sys, pytest, torch, kernelsuites, helpers
        sys.path.append("site-packages")
        import library
        x, zeros, noise = torch.ones(2), torch.zeros(2), torch.full((2,), 0.5)
        def loose(): torch.testing.assert_close(x + 0.5, x, rtol=0, atol=2)

        def test_helper(): helpers.check(x)
        def test_library(): library.check(x)
        def test_engine(): loose(), kernelsuites.assert_close(x, torch.abs, x)
        def test_after_engine(): loose()
        def test_also_strict(): loose(), torch.testing.assert_close(x, x)
        def test_also_silent(): loose(), torch.testing.assert_close(zeros, zeros)
        def test_also_unreadable(): loose(), torch.testing.assert_close(x.to("meta"), x.to("meta"))
        def test_differs(): assert not torch.allclose(x, x * 9, atol=2)
        def test_also_differs():
            loose()
            with pytest.raises(AssertionError): torch.testing.assert_close(x, x * 9)
        def test_guards_against_zeros():
            loose()
            assert not torch.allclose(x, zeros)
        def test_counts_mismatches():
            loose()
            assert torch.isclose(x, torch.tensor([1.0, 9.0])).float().mean() >= 0.5
        def test_no_element_is_close():
            loose()
            assert not torch.isclose(x, x * 9).any()
        def test_one_element_fails(): assert x.isclose(torch.tensor([1.0, 3.0]), 0, 1).all()
        def test_swapped():
            expected = zeros
            torch.testing.assert_close(
                expected, noise, rtol=0, atol=1
            )
            assert expected.allclose(noise, rtol=0, atol=1)
        def test_own_word(record_property): loose(), record_property("budget_used", 7)
        def test_fails(): loose(), torch.testing.assert_close(x + 3, x, rtol=0, atol=1)
        def test_fails_otherwise(): loose(), 1 / 0
        """,
    )
    output, found = run_pytest(project, "-p", "kernelsuites.slack", code=1)
    assert found == {
        "helper": ("0", ALL),
        "library": (None, None),
        "engine": ("0.25", None),
        "after_engine": ("0.25", ALL),
        "also_strict": ("0.25", None),
        "also_silent": ("0.25", ALL),
        "also_unreadable": ("0.25", None),
        "differs": (None, None),
        "also_differs": ("0.25", ALL),
        "guards_against_zeros": ("0.25", "5% scale error, zeroed last row"),
        "counts_mismatches": ("0.25", None),
        "no_element_is_close": ("0.25", ALL),
        "one_element_fails": ("2", None),
        "swapped": ("0.5", None),
        "own_word": ("7", ALL),
        "fails": ("3", None),
        "fails_otherwise": ("0.25", None),
    }
    assert "3 failed, 14 passed" in output
    assert "watching.py" not in output


def test_a_test_sees_nothing_of_the_audit(project):
    project.write("conftest.py", "import sys\nassert not {'numpy', 'torch'} & set(sys.modules)")
    project.write(
        "test_a.py",
        """
        import inspect, pickle, numpy as np, pytest, torch
        from torch.overrides import TorchFunctionMode
        x = torch.ones(2)

        def test_random_numbers():
            before = torch.get_rng_state(), np.random.get_state()[2]
            assert torch.allclose(x, x) and np.allclose(1, 1)
            assert torch.equal(before[0], torch.get_rng_state())
            assert before[1] == np.random.get_state()[2]
        def test_floating_point_errors():
            with np.errstate(all="raise"): assert np.allclose([0, 1], [0, 1], atol=0)
        def test_modes():
            seen = []
            class Counting(TorchFunctionMode):
                def __torch_function__(self, func, types, args=(), kwargs=None):
                    seen.append(func)
                    return func(*args, **kwargs or {})
            with Counting(): assert torch.allclose(x, x)
            assert seen == [torch.allclose]
        def test_overrides():
            class Mine:
                def __array_function__(self, func, *_): return {np.allclose: "mine"}[func]
            assert np.allclose(Mine(), Mine()) == "mine"
        def test_bad_arguments():
            with pytest.raises(ValueError, match="rtol"): torch.testing.assert_close(x, x, atol=1)
        def test_the_functions():
            assert pickle.loads(pickle.dumps(torch.allclose)) is torch.allclose
            assert "rtol" in inspect.signature(torch.testing.assert_close).parameters
            assert type(torch.__loader__).__name__ == "SourceFileLoader"
        def test_lazy_arrays():
            reads = []
            class Lazy:
                def __array_function__(self, *_): return self
                def __array__(self, *_, **__): return reads.append(self) or np.ones(2)
            np.isclose(Lazy(), 1)
            assert reads == []
        def same(a, b): return torch.allclose(a, b)
        def mask(a, b): return torch.isclose(a, b) & a.isclose(b)
        @pytest.mark.filterwarnings("ignore")
        def test_compilers():
            assert torch.jit.script(same)(x, x)
            assert torch.compile(same, backend="eager")(x, x)
            assert torch.jit.script(mask)(x, x).all()
            assert torch.compile(mask, backend="eager", fullgraph=True)(x, x).all()
            assert torch.vmap(mask)(x, x).all()
            assert len(torch.fx.symbolic_trace(mask).graph.nodes) == 6
            assert not torch.jit.trace(mask, (x, x))(x, x * 2).any()
        """,
    )
    _, found = run_pytest(project, "-p", "kernelsuites.slack", "-W", "error")
    for test in ("random_numbers", "floating_point_errors", "modes"):
        assert found[test] == ("0", None)


def test_it_works_in_workers_and_without_torch(project):
    project.write("torch.py", "raise ImportError('there is no torch')")
    project.write("conftest.py", "pytest_plugins = ['kernelsuites.slack']")
    project.write("test_a.py", NUMPY_TESTS)
    output, found = run_pytest(project, "-n", "2")
    assert found == {
        "loose": ("0.25", ALL),
        "scale": ("0", "5% scale error"),
        "strict": ("0", None),
        "nothing": (None, None),
    }
    assert "test_a.py::test_scale would also pass: 5% scale error" in output


def test_a_rerun_starts_afresh(project):
    project.write(
        "test_a.py",
        """
        import numpy as np
        outputs = [1.5, 9]
        def test_a(): assert np.allclose(outputs.pop(), 1, rtol=0, atol=2)
        """,
    )
    plugins = ["-p", "kernelsuites.slack", "-p", "pytest_rerunfailures"]
    assert run_pytest(project, *plugins, "--reruns=1")[1] == {"a": ("0.25", ALL)}


@pytest.mark.parametrize("workers", [1, 2])
def test_weak_tests_reach_every_view_and_travel_in_the_xml(project, workers):
    suite = f'pytest = ["tests"]\nworkers = {workers}\nfail-on = "error"'
    project.configure(suite, env=f'{PLUGIN}\npreload = ["numpy"]')
    project.write("tests/test_a.py", NUMPY_TESTS)
    output = project.run()
    for view in (output, project.read("reports/matrix.md"), project.read("reports/index.html")):
        assert "test_scale would also pass: 5% scale error (cpu)" in view
        assert "test_strict would" not in view

    shutil.move(project.root / "reports/junit.xml", project.root / "merged.xml")
    for folder in ("reports", "ci"):
        shutil.rmtree(project.root / folder)
    project.kernelgrid("report", "merged.xml")
    found = {
        test: (one["status"], one.get("budget_used"), one.get("weak"))
        for test, one in project.results().items()
    }
    assert found == {
        "test_loose": ("passed", 0.25, ALL.split(", ")),
        "test_scale": ("passed", 0, ["5% scale error"]),
        "test_strict": ("passed", 0, None),
        "test_nothing": ("passed", None, None),
    }
