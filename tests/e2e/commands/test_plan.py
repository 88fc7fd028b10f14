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
