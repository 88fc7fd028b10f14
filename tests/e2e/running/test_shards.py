"""`--shard`."""

import pytest

from support.scratch import KERNELGRID

RUN = [*KERNELGRID, "run", "cpu", "--here"]

TESTS = """
import os, pytest

@pytest.mark.parametrize("number", range(20))
def test_a(number):
    with open("ran", "a") as file: print(number, file=file)
    if number == 7: os.abort()
"""
SCRIPT = """[suites.script]\ncommand = ["sh", "-c", "echo script >> ran"]"""


def test_each_test_runs_in_exactly_one_shard(project):
    project.configure(more=SCRIPT)
    project.write("tests/test_a.py", TESTS)
    everything = sorted([*map(str, range(20)), "script"])
    for options in ([], ["--durations", "record.json"]):
        project.write("ran")
        for number in (3, 1, 2):
            project.start(*RUN, "--shard", f"{number}/3", *options).communicate()
            if number == 1 and not options:
                assert project.statuses("(shards)") == {"shard 2/3": "missing"}
        assert sorted(project.read("ran").split()) == everything
        assert list(project.statuses().values()).count("passed") == 19
        assert set(project.matrix["results"]) == {"unit", "script"}
        project.write("record.json", project.read("reports/matrix.json"))

    project.start(*RUN, "--shard", "1/3").communicate()
    assert project.statuses("(shards)") == {"split": "error"}
    project.run(code=1)
    assert sorted(p.name for p in project.root.glob("reports/cpu/*.xml")) == [
        "script.xml",
        "unit.xml",
    ]


def test_rerunning_one_test_does_not_hide_a_lost_shard(project):
    project.configure()
    project.write("tests/test_a.py", "def test_a(): pass\ndef test_b(): pass")
    project.run("--shard", "1/2")
    project.run("--", "-k", "test_b")
    assert "shard 2/2" in project.kernelgrid("report", code=1)


def test_a_shard_that_gets_nothing_is_no_failure(project):
    project.configure(suite='command = ["true"]')
    project.run("--shard", "1/2")
    project.kernelgrid("report", code=1)
    assert "shard 1/2: from an earlier run" in project.run(KERNELGRID_SHARD="2/2")
    project.kernelgrid("report", "--require", "cpu")


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/999"])
def test_a_wrong_shard(project, text):
    project.configure()
    assert "Write I/N" in project.run("--shard", text, code=2)
