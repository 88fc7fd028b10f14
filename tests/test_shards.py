"""`--shard` and `kernelgrid plan`."""

import json

import pytest

from kernelgrid.model.shards import Shard
from scratch import KERNELGRID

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


def test_durations_balance_the_shards_and_the_rest_are_spread():
    seconds = {"long": 60.0} | {f"short{number}": 1.0 for number in range(120)}
    record = {f"s::{test}": time for test, time in seconds.items()}
    shards = [Shard(number, 3).balanced(record) for number in (1, 2, 3)]
    assert [sum(seconds[t] for t in seconds if shard.has("s", t)) for shard in shards] == [60] * 3
    new = [f"t[{size}-{dtype}]" for size in range(500) for dtype in ("f32", "f16", "bf16")]
    counts = [sum(shard.has("s", test) for test in new) for shard in shards]
    assert sum(counts) == 1500
    assert min(counts) > 450


POOLS = """
[envs.gpu]
hardware = { vendor = "cuda" }
runs-on = ["self-hosted", "big"]
shards = 2
[envs.amd]
hardware = { vendor = "rocm", arch = "gfx942" }
"""


def test_plan(project):
    def jobs(*options):
        planned = json.loads(project.kernelgrid("plan", *options))["include"]
        return {job["name"]: (job["env"], job["shard"], job["runs-on"]) for job in planned}

    project.configure(more=POOLS)
    assert jobs() == {
        "cpu": ("cpu", "1/1", ["ubuntu-latest"]),
        "gpu@1-of-2": ("gpu", "1/2", ["self-hosted", "big"]),
        "gpu@2-of-2": ("gpu", "2/2", ["self-hosted", "big"]),
        "amd": ("amd", "1/1", ["self-hosted", "gfx942"]),
    }
    assert list(jobs("--pools", "none")) == list(jobs("--pools", "")) == ["cpu"]
    assert list(jobs("--pools", "gfx942")) == ["cpu", "amd"]
    assert "Did you mean 'gfx942'?" in project.kernelgrid("plan", "--pools", "big,gfx94", code=2)
    project.configure(env="shards = 254", more=POOLS)
    assert "257 jobs" in project.kernelgrid("plan", code=2)
    assert len(jobs("--pools", "big")) == 256
