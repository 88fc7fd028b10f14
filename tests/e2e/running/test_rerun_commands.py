"""The command that a failure carries runs exactly its test."""

import os
import sys
from pathlib import Path

import pytest

AWKWARD = ["a*b", "[ab]?", 'it\'s a "$b"', "a\\*"]
LOOKALIKES = ["a+b", "ab", "a", "a\\b"]  # what those would match as patterns
NOTE_EACH_TEST = """
    def pytest_runtest_call(item):
        with open("ran", "a") as log:
            print(item.name, file=log)
"""


@pytest.fixture(autouse=True)
def noting(project):
    project.configure()
    project.write("conftest.py", NOTE_EACH_TEST)


@pytest.fixture
def red(project):
    project.write("pytest.ini", "[pytest]\nmarkers = slow")
    project.write(
        "tests/test_a.py",
        """
        import os, pytest
        def test_one(): assert os.environ.get("FIXED")
        @pytest.mark.slow
        def test_one_more(): assert False
        """,
    )
    project.write("tests/test_b.py", "def test_two(): assert False")


def commands(project):
    return {test: each["rerun"] for test, each in project.results().items() if "rerun" in each}


def ran_by(project, command, code=1, **variables):
    project.write("ran")
    path = f"{Path(sys.executable).parent}{os.pathsep}{project.environ['PATH']}"
    project.call("bash", "-c", command, code=code, PATH=path, **variables)
    return project.read("ran").splitlines()


def test_whatever_the_id_holds(project):
    project.write(
        "tests/test_a.py",
        f"""
        import pytest
        @pytest.mark.parametrize("case", {AWKWARD + LOOKALIKES!r})
        def test_x(case): assert case not in {AWKWARD!r}
        """,
    )
    project.run(code=1)
    failures = commands(project)
    assert len(failures) == len(AWKWARD)
    for test, command in failures.items():
        assert ran_by(project, command) == [test]


@pytest.mark.parametrize("narrowing", ["-k test_one", "tests/test_a.py"])
def test_after_a_narrowed_run_both_for_its_results_and_for_those_kept(project, red, narrowing):
    project.run(code=1)
    project.run("--", *narrowing.split(), code=1)
    failures = commands(project)
    for test in ("test_one", "test_two"):
        assert ran_by(project, failures[test]) == [test]


def test_after_a_run_of_the_last_failures_even_once_it_has_passed(project, red):
    project.run(code=1)
    project.run("--", "--lf", code=1)
    command = commands(project)["test_one"]
    for _ in range(2):
        assert ran_by(project, command, code=0, FIXED="1") == ["test_one"]


def test_for_a_test_that_the_suite_itself_leaves_out(project, red):
    project.configure('pytest = ["tests", "-m", "not slow"]\nworkers = 1')
    project.run("--", "-m", "slow", code=1)
    assert ran_by(project, commands(project)["test_one_more"]) == ["test_one_more"]
