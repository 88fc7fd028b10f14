"""Running part of an environment again replaces that part, and nothing else."""

import re
import shlex
import shutil

import pytest

from support.scratch import KERNELGRID, NOX

TESTS = """
    import os, pytest
    @pytest.mark.parametrize("case", ["it's a b", "c"])
    def test_x(case): assert os.environ.get("FIXED")
    class TestY:
        def test_y(self): assert os.environ.get("FIXED")
"""
ALL = ["test_x[it's a b]", "test_x[c]", "test_y"]


@pytest.fixture
def red(project):
    project.configure(more='[suites.other]\npytest = ["more"]\nworkers = 1')
    project.write("tests/test_a.py", TESTS)
    project.write("more/test_b.py", "import os\ndef test_b(): assert os.environ.get('FIXED')")
    project.run(code=1)


def passed(project):
    statuses = project.statuses() | project.statuses("other")
    assert set(statuses) == {*ALL, "test_b"}
    return [test for test, status in statuses.items() if status == "passed"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--suite", "other"], ["test_b"]),
        (["--", "-k", "test_y"], ["test_y"]),
        (["--", "tests/test_a.py::test_x"], ALL[:2]),
        (["--", "more"], ["test_b"]),
        (["--", "--kg-test=unit::*[c]"], ["test_x[c]"]),
        (["--", "--ignore=tests/test_a.py"], ["test_b"]),
    ],
)
def test_only_what_ran_is_replaced(project, red, arguments, expected):
    first = project.column()["run"]
    output = project.run(*arguments, FIXED="1")
    assert passed(project) == expected
    assert f"{4 - len(expected)} results are from earlier runs" in output
    for result in project.results().values():
        assert result.get("run") == (None if result["status"] == "passed" else first)
    project.kernelgrid("report", code=1)


@pytest.mark.parametrize("launcher", ["kernelgrid", "nox"])
def test_each_cause_prints_the_command_that_runs_its_tests(project, red, launcher):
    start = [*NOX] if launcher == "nox" else [*KERNELGRID, "run", "cpu", "--here"]
    commands = re.findall(r"rerun: (.*)", project.call(*start, code=1))
    assert len(commands) == 3  # the two cases of test_x share one
    counts = []
    for command in commands:
        program, *arguments = shlex.split(command)
        assert program == launcher
        project.call(shutil.which(program), *arguments, code=0, FIXED="1")
        counts.append(len(passed(project)))
    assert counts == [2, 3, 4]


def test_a_selection_that_matches_nothing_exits_with_3_and_keeps_all(project, red):
    project.run("--", "-k", "nothing", code=3)
    assert passed(project) == []


def test_a_wrong_pytest_option_says_so_and_leaves_no_mark(project, red):
    assert "unrecognized arguments: --wrong" in project.run("--", "--wrong", code=2)
    project.run("--", "-k", "test_y", FIXED="1")
    assert passed(project) == ["test_y"]


def test_what_no_longer_exists_goes(project, red):
    project.write("tests/test_a.py", "def test_new(): pass\ndef test_newer(): pass")
    project.run("--suite", "unit", "--", "-k", "newer")
    assert project.statuses() == {"test_newer": "passed"}
    project.configure()
    project.run()
    assert list(project.matrix["results"]) == ["unit"]


def test_a_changed_environment_keeps_nothing(project, red):
    matrix = project.root / "ci/matrix.toml"
    matrix.write_text(matrix.read_text().replace("[envs.cpu]", '[envs.cpu]\nenv = {FIXED = "1"}'))
    project.run("--suite", "other")
    assert list(project.matrix["results"]) == ["other"]


def test_an_environment_that_breaks_keeps_all_as_outdated(project, red):
    project.configure(env='imports = ["no_such_sdk"]')
    project.run("--suite", "unit", code=3)
    assert passed(project) == []
    assert all(result["outdated"] for result in project.results().values())


def test_ids_do_not_depend_on_where_a_package_lies(project):
    project.configure(
        'pytest = ["--pyargs", "pack.checks"]',
        'pythonpath = ["inside"]',
        '[envs.far]\npythonpath = ["../outside"]',
    )
    for place in ("inside", "../outside"):
        project.write(f"{place}/pack/__init__.py")
        project.write(f"{place}/pack/checks/__init__.py")
        project.write(f"{place}/pack/checks/test_a.py", "class TestA:\n  def test_a(self): pass")
    project.run()
    project.run(env="far")
    ((test, cells),) = project.matrix["results"]["unit"].items()
    assert (test, list(cells)) == ("pack.checks.test_a::TestA::test_a", ["cpu", "far"])


def test_options_that_select_nothing_out_keep_nothing_stale(project, red):
    project.run("--", "--version", code=3)
    assert passed(project) == []
    project.write("tests/test_a.py")
    project.write("tests/test_c.py", "def test_c(): pass")
    project.run("--suite", "unit", "--", "-v")
    assert project.statuses() == {"test_c": "passed"}


def test_an_options_value_is_not_taken_for_a_path(project, red):
    project.configure('pytest = ["tests", "more"]\nworkers = 1')
    project.write("tests/test_c.py", "def test_more(): pass")
    project.run("--", "-k", "more", FIXED="1")
    assert project.statuses()["test_more"] == "passed"


def test_a_broken_file_elsewhere_does_not_fail_a_rerun(project, red):
    project.write("tests/test_c.py", "import no_such_sdk")
    project.run(code=1)
    project.run("--", "tests/test_a.py", FIXED="1")
    assert project.statuses()["tests/test_c.py"] == "error"
