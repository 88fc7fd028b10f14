"""A run replaces only the results of tests that it ran. One that ran nothing deletes nothing."""

import pytest

from support.machines import gpu_torch, nvidia
from support.scratch import KERNELGRID

BEFORE = {
    "test_red": "failed",
    "test_green": "passed",
    "test_marked": "passed",
    "test_deep": "passed",
    "test_last": "failed",
}


@pytest.fixture
def mixed(project):
    """The suite names no path, as `init` writes it, so a path after `--` is pytest's only one."""
    project.configure("pytest = []\nworkers = 1")
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\nmarkers = chosen")
    project.write(
        "tests/test_a.py",
        """
        import pytest
        def test_red(): assert False
        def test_green(): pass
        @pytest.mark.chosen
        def test_marked(): pass
        """,
    )
    project.write("tests/test_b/test_deep.py", "def test_deep(): pass")
    project.write("tests/test_c.py", "def test_last(): assert False")


def fresh(project, suite="unit"):
    """The tests whose results are from the column's last run."""
    return {test for test, result in project.results(suite).items() if "run" not in result}


def run_in(project, folder, *arguments):
    command = [*KERNELGRID, "run", "cpu", "--here", "--", *arguments]
    project.call("sh", "-c", 'cd "$0" && exec "$@"', str(folder), *command, code=0)


def test_however_a_run_is_narrowed_the_other_results_stay(project, mixed):
    project.run(code=1)
    # One after the other in one project, to spare a full run for each.
    for arguments, addopts, ran in [
        ("--lf", "", {"test_red", "test_last"}),
        ("tests/test_a.py::test_green", "", {"test_green"}),
        ("tests/test_b", "", {"test_deep"}),
        ("-k green", "", {"test_green"}),
        ("-m chosen", "", {"test_marked"}),
        ("--deselect tests/test_a.py::test_red", "", set(BEFORE) - {"test_red"}),
        ("--ignore tests/test_a.py", "", {"test_deep", "test_last"}),
        ("--kg-test unit::*::test_marked", "", {"test_marked"}),
        ("", "--ignore=tests/test_c.py -k deep", {"test_deep"}),
        ("", "tests/test_a.py::test_green", {"test_green"}),
    ]:
        is_red = any(BEFORE[test] == "failed" for test in ran)
        project.run("--", *arguments.split(), code=int(is_red), PYTEST_ADDOPTS=addopts)
        assert list(project.statuses().items()) == list(BEFORE.items()), arguments or addopts
        assert fresh(project) == ran, arguments or addopts
    project.kernelgrid("report", "--require", "cpu", code=1)


def test_one_suite_leaves_the_results_of_another(project):
    project.configure('command = ["false"]', more='[suites.other]\ncommand = ["true"]')
    project.run(code=1)
    project.run("--suite", "other")
    assert project.statuses() == {"(suite)": "failed"}
    assert (fresh(project), fresh(project, "other")) == (set(), {"(suite)"})


def test_a_run_cut_short_keeps_the_failure_that_it_did_not_reach(project, mixed):
    project.run(code=1)
    project.run("--", "-x", code=1)
    assert project.statuses()["test_last"] == "failed"
    assert "test_last" not in fresh(project)
    assert "test_red" in fresh(project)


def test_a_deleted_test_goes_with_the_next_full_run(project, mixed):
    project.run(code=1)
    project.write("tests/test_a.py", "def test_green(): pass")
    (project.root / "tests/test_c.py").unlink()
    project.run()
    assert project.statuses() == {"test_green": "passed", "test_deep": "passed"}


def test_a_path_is_found_from_where_it_was_typed_or_else_from_the_root(project):
    project.configure()
    project.write("tests/test_a.py", "def test_top(): pass")
    project.write("tests/inner/test_b.py", "def test_inner(): pass")
    project.write("inner/test_c.py", "def test_in_no_suite(): assert False")
    link = project.folder / "link"
    link.symlink_to(project.root)
    for folder, path, ran in [
        (".", "./tests/inner/", "test_inner"),
        (".", f"{project.root}/tests/test_a.py", "test_top"),
        ("tests", "inner", "test_inner"),
        ("tests/inner", "../test_a.py::test_top", "test_top"),
        ("tests", "tests/inner/test_b.py", "test_inner"),
        (link, f"{link}/tests/test_a.py", "test_top"),
    ]:
        run_in(project, folder, path)
        assert fresh(project) == {ran}, path
    assert set(project.matrix["results"]["unit"]) == {
        "tests/test_a.py::test_top",
        "tests/inner/test_b.py::test_inner",
    }


def test_arguments_that_run_nothing_delete_nothing(project, mixed):
    project.write("notes/README")
    project.run(code=1)
    for argument in ("notes", "--collect-only"):
        project.run("--", argument, code=3)
        assert project.statuses() == BEFORE, argument

    project.run("--", "--no-such-option", code=2)
    assert project.statuses() == BEFORE | {"(arguments)": "error"}
    project.run("--", "-k", "green")
    assert project.statuses() == BEFORE


def test_without_its_device_a_column_keeps_its_passes_but_is_not_green(project):
    nvidia(project, "9.0")
    gpu_torch(project, cuda="13.0")
    project.configure(env='hardware = { vendor = "cuda", arch = "sm90" }\npythonpath = ["sdk"]')
    project.write("tests/test_a.py", "def test_a(): pass")
    project.run()

    project.run(code=3, CUDA_VISIBLE_DEVICES="")
    project.kernelgrid("report", "--require", "cpu", code=1)
    assert project.column()["state"] == "no-device"
    assert project.statuses() == {"test_a": "passed"}
    assert project.results()["test_a"]["outdated"] is True

    project.run()
    assert project.column()["state"] == "ran"
    assert not project.results()["test_a"].get("outdated")


def test_a_failed_install_deletes_nothing(project):
    project.configure('command = ["false"]', 'imports = ["kgsdk"]\npythonpath = ["sdk"]')
    project.write("sdk/kgsdk.py", "import os\nassert 'BROKEN' not in os.environ")
    project.run(code=1)
    project.run(code=3, BROKEN="1")
    assert project.column()["state"] == "install-failed"
    assert project.statuses() == {"(suite)": "failed"}


def test_a_selection_that_replaces_the_suites_own_says_so(project, mixed):
    project.configure('pytest = ["-m", "not chosen"]\nworkers = 1')
    assert not notices(project.run("--", "-k", "green"))
    assert "-m" in notices(project.run("--", "-m", "chosen"))
    assert fresh(project) == {"test_marked"}

    project.configure('pytest = ["-k", "green"]\nworkers = 1')
    assert "-k" in notices(project.run("--", "-k", "test_deep"))
    assert fresh(project) == {"test_deep"}


def notices(output):
    return "\n".join(line for line in output.splitlines() if " replaces " in line)


def test_a_run_narrowed_by_a_variable_does_not_replace_the_shards(project, mixed):
    for shard in ("1/2", "2/2"):
        project.start(*KERNELGRID, "run", "cpu", "--here", "--shard", shard).communicate()
    project.run(PYTEST_ADDOPTS="-k green")
    assert project.statuses() == BEFORE
