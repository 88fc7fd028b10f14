"""Each result keeps its own commit and set-up, and a version is blamed only for what it did."""

import shutil

import pytest

CHECK = 'command = ["sh", "check.sh"]'


@pytest.fixture
def tracked(project):
    project.write(".gitignore", "reports\n.nox\n__pycache__\n.pytest_cache\n")
    project.write("kernel.txt", "first")


@pytest.fixture
def two_tests(project, tracked):
    project.configure()
    project.write("tests/test_a.py", "def test_one(): pass\ndef test_two(): pass")
    project.commit()


def marked(project):
    return [test for test, result in project.results().items() if result.get("outdated") is True]


def views(project, output):
    # The terminal names the project's folder, which is named for the test.
    terminal = output.replace(str(project.root), "")
    return [terminal, project.read("reports/matrix.md"), project.read("reports/badges/cpu.svg")]


def report_from_the_xml_alone(project, code):
    shutil.move(project.root / "reports/junit.xml", project.root / "merged.xml")
    for folder in ("reports", ".nox", "ci"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    return project.kernelgrid("report", "merged.xml", code=code)


def test_a_result_of_an_older_commit_is_marked_until_a_full_run(project, two_tests):
    project.run()
    old = project.column()["commit"]
    project.write("kernel.txt", "second")
    project.commit()

    output = project.run("--", "-k", "test_one")
    assert project.column()["commit"] != old
    assert marked(project) == ["test_two"]
    assert project.results()["test_two"]["commit"] == old
    for view in views(project, output):
        assert "outdated" in view
    assert old[:7] in project.kernelgrid("report", "--require", "cpu", code=1)
    merged = project.write("../merged.xml", project.read("reports/junit.xml"))

    output = project.run()
    assert marked(project) == []
    for view in views(project, output):
        assert "outdated" not in view
    project.kernelgrid("report", "--require", "cpu")

    shutil.rmtree(project.root / "reports")
    project.kernelgrid("report", str(merged), "--require", "cpu", code=1)
    assert marked(project) == ["test_two"]


def test_other_uncommitted_edits_count_as_another_source(project, two_tests):
    project.write("kernel.txt", "one edit")
    project.run()
    project.run("--", "-k", "test_one")
    assert marked(project) == []

    project.write("kernel.txt", "another edit")
    project.run("--", "-k", "test_one")
    assert marked(project) == ["test_two"]
    project.kernelgrid("report", "--require", "cpu", code=1)


def test_a_version_is_not_blamed_when_the_source_differed_too(project, tracked):
    versions = '[envs."sdk-{version}"]\nversions = ["1.0", "2.0"]'
    project.configure(CHECK, more=versions)
    project.write("check.sh", "grep first kernel.txt")
    project.commit()
    project.run(env="sdk-1.0")
    project.write("kernel.txt", "second")
    project.commit()
    output = project.run(env="sdk-2.0", code=1)
    for view in (output, project.read("reports/matrix.md"), report_from_the_xml_alone(project, 1)):
        assert "broke in" not in view
        assert "differs in" in view


def test_version_columns_come_from_the_template_not_from_their_names(project, tracked):
    project.configure(
        CHECK,
        more="""
        [envs."cuda-12-triton-{version}"]
        versions = ["3.9", "3.10rc1"]
        [envs.gpu-0]
        [envs.gpu-1]
        """,
    )
    project.write("check.sh", 'test -z "$BROKEN"')
    project.commit()
    for good, bad in (("cuda-12-triton-3.9", "cuda-12-triton-3.10rc1"), ("gpu-0", "gpu-1")):
        project.run(env=good)
        output = project.run(env=bad, code=1, BROKEN="1")
    for view in (output, report_from_the_xml_alone(project, 1)):
        assert "broke in cuda-12-triton-3.10rc1" in view
        assert view.count("broke in") == 1


def test_keys_that_change_no_result_keep_caches_and_results(project):
    project.write(
        "tests/test_a.py",
        """
        import os, pathlib
        compiled = pathlib.Path(os.environ["TRITON_CACHE_DIR"], "kernel.bin")
        def test_compile():
            compiled.parent.mkdir(parents=True, exist_ok=True)
            compiled.touch()
        def test_cached(): assert compiled.exists()
        """,
    )
    project.configure()
    project.run()
    project.configure(env='description = "Plain"\ntags = ["quick"]\nruns-on = ["big"]')
    project.run("--", "-k", "test_cached")
    assert project.statuses() == {"test_compile": "passed", "test_cached": "passed"}
    assert marked(project) == []

    project.configure(env='env = { OPTIMISE = "1" }')
    project.run("--", "-k", "test_cached", code=1)
