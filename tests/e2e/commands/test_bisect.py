"""`kernelgrid bisect`, with real repositories, wheels and environments."""

import os
import signal

import pytest

from support.scratch import KERNELGRID, wait_until
from support.wheels import TEST_TOOLS, repack


@pytest.fixture(autouse=True)
def offline(project):
    for name in TEST_TOOLS:
        (project.folder / "tools").mkdir(exist_ok=True)
        repack(name, project.folder / "tools")
    project.environ |= {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_FIND_LINKS": str(project.folder / "tools"),
        "PIP_NO_INDEX": "1",
        "XDG_CACHE_HOME": str(project.folder / "my cache"),
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_release_is_found_that_comes_as_a_pinned_dependency(project):
    project.wheel("kglib", "1.0", requires=["kg-sdk>=1.3"])
    for version in ("1.0.0", "1.1", "1.2", "1.3", "1.4"):
        project.wheel("kg_sdk", version, f"IS_RIGHT = {version < '1.3'}")
    project.wheel("kg_sdk", "1.1").write_text("damaged")
    project.configure(env='install = [{ packages = ["kglib"], args = ["-f", "../wheels"] }]')
    project.write("tests/test_a.py", "import kg_sdk\ndef test_it(): assert kg_sdk.IS_RIGHT")
    entry = '[[known]]\ntest = "unit::*"\nstatus = "failed"\nreason = "old"\n'
    project.write("ci/expected.toml", entry)
    before = contents(project.root)

    question = ["--test", "unit::tests/test_a.py::test_it", "--package", "KG.sdk", "--repeat=1"]
    output = project.kernelgrid("bisect", "cpu", *question, "--range", "1.0..1.4")

    assert output.splitlines()[-2:] == ['when = "kg-sdk>=1.3"', "broke in 1.3"]
    assert "kg-sdk 1.0.0 passes" in output
    assert contents(project.root) == before
    assert not list(project.folder.glob("my cache/kernelgrid/bisect/*[!k]"))  # but for the lock
    project.write("ci/expected.toml", entry + output.splitlines()[-2])
    project.kernelgrid("run", "cpu")
    assert project.statuses() == {"test_it": "xfailed"}


def test_what_leaves_nothing_to_search_is_said_plainly(project):
    project.configure(more='[envs.gpu]\nhardware = { vendor = "neuron" }')
    project.commit()
    project.write("tests/test_a.py", "def test_it(): pass")
    project.commit()
    question = ["--test=unit::tests/test_a.py::test_it", "--range=HEAD~1..HEAD"]

    assert "looked for a neuron device" in project.kernelgrid("bisect", "gpu", *question, code=3)
    output = project.kernelgrid("bisect", "cpu", *question, code=3)
    assert output.endswith("cannot be judged: there is no tests/test_a.py\n")


def test_a_killed_search_over_commits_goes_on_and_blames_none_that_does_not_install(project):
    project.configure()
    project.write(
        "tests/test_a.py",
        """
        import os, pathlib, time
        def test_it():
            value, scratch = open("value").read(), pathlib.Path(os.environ["SCRATCH"])
            with open(scratch / "tried", "a") as log:
                log.write(value)
            if value == "b" and (scratch / "hang").exists():
                time.sleep(100)
            if value == "d":
                os.abort()
        """,
    )
    commits = {}
    for value in "abcd":
        project.write("value", value)
        project.configure(env='install = ["kg-nowhere"]' if value == "c" else "")
        project.commit()
        commits[value] = project.call("git", "rev-parse", "HEAD", code=0).strip()
    project.write("value", "not committed")
    before, tried = contents(project.root), project.folder / "tried"
    command = ["bisect", "cpu", "--test=unit::*test_it", "--range=HEAD~3..HEAD", "--repeat=1"]

    (project.folder / "hang").touch()
    with project.start(*KERNELGRID, *command) as process:
        wait_until(lambda: tried.exists() and tried.read_text() == "adb")
        process.send_signal(signal.SIGKILL)
    (project.folder / "hang").unlink()
    output = project.kernelgrid(*command)

    assert tried.read_text() == "adbb"
    assert f"{commits['c'][:12]} cannot be judged: it does not install" in output
    assert output.splitlines()[-1] == f"broke in one of {commits['c']}, {commits['d']}"
    assert contents(project.root) == before
