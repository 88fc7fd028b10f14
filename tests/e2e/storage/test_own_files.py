"""Reading writes nothing, and kernelgrid deletes or replaces only the files that it wrote."""

import json
import shutil

import pytest

from support.scratch import KERNELGRID, wait_until

PASS = '<testsuite name="theirs"><testcase name="t"/></testsuite>'


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def test_reading_a_folder_leaves_an_unrelated_journal_alone(project):
    project.write("given/gpu/a.xml", PASS)
    project.write("given/gpu/.journal/unit.jsonl", '{"entry": "not ours"}\n')
    project.write("given/diary/.journal/monday.txt", "Dear diary")
    before = snapshot(project.root / "given")
    project.kernelgrid("report", "given")
    assert snapshot(project.root / "given") == before
    assert project.statuses("theirs", "gpu") == {"t": "passed"}


def test_the_copy_of_a_killed_run_is_shown_and_nothing_is_written(project):
    project.configure(f'pytest = ["tests", "--junitxml={project.root}/mine.xml"]\nworkers = 1')
    project.write(
        "tests/test_a.py",
        """
        import pathlib, time
        def test_green(): pass
        def test_red(): assert False
        def test_slow():
            pathlib.Path("hanging").touch()
            time.sleep(1000)
        """,
    )
    process = project.start(*KERNELGRID, "run", "cpu", "--here")
    wait_until((project.root / "hanging").exists)
    process.kill()
    process.communicate(timeout=60)
    wait_until(lambda: not project.processes())

    copy = shutil.copytree(project.root / "reports", project.folder / "copy")
    for folder in ("reports", ".nox"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    project.write("mine.xml", PASS)
    before = snapshot(copy)
    project.kernelgrid("report", str(copy), code=1)
    assert project.column()["state"] == "interrupted"
    assert project.statuses() == {
        "test_green": "passed",
        "test_red": "failed",
        "test_slow": "missing",
    }
    assert project.read("mine.xml") == PASS
    assert snapshot(copy) == before


def test_a_merged_file_is_left_out_only_as_far_as_its_runs_are_present(project):
    project.configure('command = ["sh", "-c", "test -z $BROKEN"]', more="[envs.other]")
    project.run(code=1, BROKEN="1")
    project.run(env="other")
    before = project.matrix["results"]
    given = shutil.move(project.root / "reports", project.folder / "given")

    project.kernelgrid("report", str(given), code=1)
    assert project.matrix["results"] == before
    shutil.rmtree(given / "cpu")  # its failure is now only in the merged file
    project.kernelgrid("report", str(given), code=1)
    assert project.matrix["results"] == before


def test_other_tools_files_outlast_a_run(project):
    project.configure('command = ["true"]')
    theirs = {
        "reports/cpu/ctest.xml": PASS.replace("/>", "><failure/></testcase>"),
        "reports/cpu/timings.xml": "<timings/>",
        "reports/cpu/.journal/notes.txt": "Dear diary",
        "reports/coverage/index.html": "<p>91%</p>",
        "reports/badges/coverage.svg": "<svg/>",
    }
    for name, text in theirs.items():
        project.write(name, text)
    project.run()
    assert {name: project.read(name) for name in theirs} == theirs


def test_where_a_name_is_taken_ours_steps_aside(project):
    project.configure('command = ["true"]')
    taken = {
        "index.html": ("<p>My page</p>", "kernelgrid-index.html"),
        "matrix.md": ("# My notes", "kernelgrid-matrix.md"),
        "matrix.json": ("[[1, 0], [0, 1]]", "kernelgrid-matrix.json"),
        "junit.xml": (PASS, "junit-merged.xml"),
        "badges/cpu.svg": ("<svg/>", "badges/kernelgrid-cpu.svg"),
        "cpu/unit.xml": (PASS, "cpu/kernelgrid-unit.xml"),
    }
    for name, (text, _) in taken.items():
        project.write(f"reports/{name}", text)
    runs = set()
    for _ in range(2):  # the second run knows the stand-ins for its own
        output = project.run()
        for name, (text, stand_in) in taken.items():
            assert project.read(f"reports/{name}") == text
            assert (project.root / "reports" / stand_in).is_file()
        assert "kernelgrid-index.html" in output
        matrix = json.loads(project.read("reports/kernelgrid-matrix.json"))
        assert matrix["results"]["unit"]["(suite)"]["cpu"]["status"] == "passed"
        runs.add(matrix["envs"]["cpu"]["run"])
    assert len(runs) == 2


@pytest.mark.parametrize("hook", ["pytest_sessionstart", "pytest_runtest_call"])
def test_tests_that_delete_the_reports_folder_lose_no_result(project, hook):
    project.configure(more='[suites.other]\npytest = ["tests"]\nworkers = 1')
    project.write("conftest.py", f"import shutil\ndef {hook}(): shutil.rmtree('reports', True)")
    project.write("tests/test_a.py", "def test_a(): assert False\ndef test_b(): pass")
    expected = {"test_a": "failed", "test_b": "passed"}
    project.run("--jobs", "1", code=1)
    assert project.statuses() == project.statuses("other") == expected
    project.kernelgrid("report", code=1)
    assert project.statuses() == project.statuses("other") == expected
