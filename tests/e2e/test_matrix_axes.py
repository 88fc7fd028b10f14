"""A table with two axes, from Nox's command line to a report made of the XML alone."""

import json
import shutil

from support.scratch import ONLY_XDIST

GRID = """
    [envs."sdk-{sdk}-lib-{lib}"]
    extends = "cpu"
    matrix = { sdk = ["1.0", "2.0"], lib = ["0.9", "0.10"] }
    exclude = [{ sdk = "1.0", lib = "0.9" }]
    also-install = ["kgsdk=={sdk}", "kglib=={lib}"]
    pytest = ["-m", "not gpu"]
"""
TESTS = """
    import kgbase, kglib, kgsdk, pytest
    def test_lib(): assert kglib.VERSION == "0.9"
    def test_sdk(): assert kgsdk.VERSION == "1.0"
    @pytest.mark.gpu
    def test_left_out_by_the_column(): pass
    @pytest.mark.slow
    def test_left_out_by_the_suite(): pass
"""


def test_each_combination_gets_its_packages_and_each_axis_its_blame(project):
    wheels = {"kgbase": ["1.0"], "kgsdk": ["1.0", "2.0"], "kglib": ["0.9", "0.10"]}
    for name, versions in wheels.items():
        for version in versions:
            project.wheel(name, version)
    project.environ |= ONLY_XDIST | {"PIP_FIND_LINKS": str(project.folder / "wheels")}
    suite = 'pytest = ["tests", "-m", "not slow"]\nworkers = 1'
    project.configure(suite, env='install = ["kgbase", "kgsdk==2.0"]', more=GRID)
    project.write("tests/test_a.py", TESTS)

    listed = json.loads(project.nox("--list", "--json", "-t", "lib-0.10"))
    assert [one["session"] for one in listed] == ["sdk-1.0-lib-0.10", "sdk-2.0-lib-0.10"]

    output = project.nox("-t", "sdk-1.0", "sdk-2.0", code=1)
    assert project.statuses(env="sdk-1.0-lib-0.10") == {"test_lib": "failed", "test_sdk": "passed"}
    assert project.statuses(env="sdk-2.0-lib-0.9") == {"test_lib": "passed", "test_sdk": "failed"}
    assert '"kernelgrid.axis.lib" value="0.9"' in project.xml(env="sdk-2.0-lib-0.9")

    shutil.copy(project.root / "reports/junit.xml", project.folder / "merged.xml")
    shutil.rmtree(project.root / "reports")
    shutil.rmtree(project.root / "ci")
    rebuilt = project.kernelgrid("report", str(project.folder / "merged.xml"), code=1)
    blame = "broke in sdk-2.0-lib-0.10: unit::tests/test_a.py::"
    for view in (output, rebuilt):
        assert f"{blame}test_sdk: passed -> failed (sdk 1.0 -> 2.0)" in view
        assert f"{blame}test_lib: passed -> failed (lib 0.9 -> 0.10)" in view
        assert view.count("broke in") == 2
