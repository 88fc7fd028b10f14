"""On a simulated macOS and Windows, what runs no test works, and the rest says why it cannot."""

import json
import shutil
import sys

import pytest

from support.scratch import RELEASED, REPOSITORY

DOUBLE = REPOSITORY / "tests/doubles/other_system.py"
NAMES = {"darwin": "macOS", "win32": "Windows"}


def on(system, project, *command, code=0):
    python = sys.executable, "-X", "warn_default_encoding"
    return project.call(*python, DOUBLE, system, *command, code=code)


@pytest.mark.parametrize("system", NAMES)
def test_what_needs_linux_says_so(project, system):
    project.configure()
    refusal = f"needs Linux, and this is {NAMES[system]}."
    assert refusal in on(system, project, "kernelgrid", "run", "cpu", code=3)
    assert refusal in on(system, project, "kernelgrid", "doctor", code=3)
    own = "\nimport nox\n@nox.session(python=False)\ndef own(session): print('own ran')"
    project.write("noxfile.py", project.read("noxfile.py") + own)
    output = on(system, project, "nox", "-s", "cpu", "own", code=1)
    assert refusal in output
    assert "own ran" in output
    assert not (project.root / "reports").exists()


def test_reading_and_planning_work(project):
    """Windows lacks all that macOS lacks."""

    def kernelgrid(*arguments, code=0):
        return on("win32", project, "kernelgrid", *arguments, code=code)

    assert "added ci/matrix.toml" in kernelgrid("init")
    assert [job["env"] for job in json.loads(kernelgrid("plan"))["include"]] == ["cpu"]
    project.write("ci/matrix.toml", project.read("ci/matrix.toml") + "[envs.killed]")
    failure = '<testcase classname="t" name="größe_≤_1"><failure message="no"/></testcase>'
    project.write("reports/cpu/tests.xml", f'<testsuite name="tests">{failure}</testsuite>')
    project.write("reports/cpu/.lock")
    shutil.copytree(RELEASED / "killed", project.root / "reports/killed")
    project.write("reports/killed/.lock")
    kernelgrid("report", code=1)
    assert project.statuses("tests") == {"größe_≤_1": "failed"}
    assert "passed" in project.statuses("unit", "killed").values()
    kernelgrid("diff", "reports/matrix.json", "reports/matrix.json")
    kernelgrid("expect", "--reason", "größer", "--env", "cpu")
    assert "größer" in project.read("ci/expected.toml")
