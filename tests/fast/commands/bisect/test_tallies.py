import pytest

from kernelgrid.commands.bisect.tallies import tally_of
from kernelgrid.model.results import Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.words import State, Status


def verdict(results, is_command=False, state=State.RAN):
    tests = {test: Result(Status(status)) for test, status in results.items()}
    record = Record(Run("cpu", state=state), {"unit": tests})
    return tally_of(record, "unit", "a.py::t", is_command=is_command).verdict


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ({"a.py::t": "passed"}, "passes"),
        ({"a.py::t": "timeout"}, "fails"),
        ({"a.py::t": "xfailed"}, "fails"),
        ({"a.py::t": "flaky"}, "is flaky"),
        ({"a.py::t[1]": "passed", "a.py::t[2]": "error"}, "fails"),
        ({"a.py::t[1]": "passed", "a.py::t[2]": "skipped"}, "passes"),
        ({"a.py::t": "passed", "(suite)": "crashed"}, "fails"),
        ({"a.py": "crashed"}, "fails"),
        ({"a.py": "error"}, "fails to load"),
        ({"a.py": "skipped"}, "cannot be judged"),
        ({"a.py::t": "unsupported"}, "cannot be judged"),
        ({"(suite)": "missing"}, "cannot be judged"),
        ({}, "cannot be judged"),
    ],
)
def test_what_a_run_says_of_a_test(results, expected):
    assert verdict(results) == expected


def test_a_commands_other_cases_have_no_say():
    assert verdict({"a.py::t": "passed", "b": "failed", "(suite)": "failed"}, True) == "passes"
    assert verdict({"b": "failed"}, True) == "cannot be judged"
    assert verdict({"b": "passed", "(suite)": "crashed"}, True) == "fails"


def test_an_environment_that_did_not_run_has_no_verdict():
    assert verdict({"a.py::t": "failed"}, state=State.MISMATCH) == "cannot be judged"
