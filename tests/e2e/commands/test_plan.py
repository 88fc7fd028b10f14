"""`kernelgrid plan`."""

import json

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


def test_an_environment_is_left_out_without_the_variable_that_it_needs(project):
    needs = 'needs-env = { THEIR_TREE = "a clone of theirs" }'
    said = "THEIR_TREE is not set. Set it to a clone of theirs."

    def planned(**variables):
        jobs = json.loads(project.kernelgrid("plan", **variables))["include"]
        return [job["env"] for job in jobs]

    project.configure(more=f"[envs.theirs]\n{needs}")
    project.write("tests/test_a.py", "import os\ndef test_a(): assert os.environ['THEIR_TREE']")
    assert planned() == planned(THEIR_TREE="") == ["cpu"]
    assert planned(THEIR_TREE="here") == ["cpu", "theirs"]
    assert said in project.nox("-s", "theirs", CI="true")
    assert said in project.run(env="theirs", code=3)
    assert f"theirs: cannot run here: {said}" in project.kernelgrid("doctor")
    assert not (project.root / "reports/theirs").exists()
    project.run(env="theirs", THEIR_TREE="here")
    assert project.statuses(env="theirs") == {"test_a": "passed"}

    project.configure(env=needs)
    assert said in project.kernelgrid("plan", code=2)


def test_a_job_gets_its_container_runner_group_and_time(project):
    keys = """
        [envs.mi300]
        hardware = { vendor = "rocm" }
        container = { image = "rocm/pytorch:1", options = "--shm-size 16g --network host" }
        runs-on = { group = "GPU runners" }
        job-timeout = 240
        required = false
    """
    project.configure(more=keys)
    printed = project.kernelgrid("plan", "--pools", "GPU runners").splitlines()
    cpu, job = json.loads(printed[-1])["include"]
    assert (cpu["job-timeout"], cpu["deadline"]) == (120, "6300s")
    assert not {"container", "optional"} & set(cpu)
    assert (job["job-timeout"], job["deadline"], job["optional"]) == (240, "13500s", True)
    assert job["runs-on"] == {"group": "GPU runners"}
    assert job["container"]["image"] == "rocm/pytorch:1"
    for option in ("/dev/kfd", "/tmp/kernelgrid-locks:/tmp/kernelgrid-locks", "--shm-size 16g"):
        assert option in job["container"]["options"]
    assert "--network" not in job["container"]["options"]
    assert len(json.loads(project.kernelgrid("plan", "--pools", "none"))["include"]) == 1
