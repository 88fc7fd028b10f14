"""`--shard`."""

import os
import signal

import pytest

from support.scratch import KERNELGRID, wait_until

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


WAITING_TESTS = """
import os, time, pytest

@pytest.mark.parametrize("number", range(12))
def test_a(number):
    open(f"began-{os.environ['NUMBER']}", "w").close()
    while not os.path.exists("go"): time.sleep(0.02)
"""


def start_together(project, command, count, **variables):
    """Returns once every shard is within a test."""
    project.write("tests/test_a.py", WAITING_TESTS)
    runs = [
        project.start(*command, "--shard", f"{n}/{count}", NUMBER=str(n), **variables)
        for n in range(1, count + 1)
    ]
    wait_until(lambda: len(list(project.root.glob("began-*"))) == count, seconds=240)
    return runs


def test_shards_of_one_checkout_run_side_by_side_on_one_build(project):
    project.configure(env='setup = ["echo once >> set-up"]')
    runs = start_together(project, [*KERNELGRID, "run", "cpu"], 3, CI="true")
    project.write("go")
    outputs = [run.communicate(timeout=120)[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0], outputs
    assert "".join(outputs).count("building the environment") == 1
    assert project.read("set-up") == "once\n"
    assert list(project.statuses().values()) == ["passed"] * 12  # as the last one wrote it
    assert set(project.matrix["results"]) == {"unit"}


def test_a_killed_shard_is_recovered_while_another_runs(project):
    project.configure()
    killed, other = start_together(project, RUN, 2)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    assert "the run was killed" in project.kernelgrid("report", code=1)
    journals = [path.name for path in project.root.glob("reports/cpu/.journal*")]
    assert journals == [".journal@2-of-2"]
    project.write("go")
    output = other.communicate(timeout=120)[0]
    assert other.returncode == 0, output
    assert {"passed", "missing"} == set(project.statuses().values())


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
