"""Each whole matrix.toml in docs/examples.md loads, and plans the jobs that the page promises."""

import re

import pytest

from kernelgrid.commands.plan import plan
from kernelgrid.config import project as config
from kernelgrid.config.selection import Occasion
from kernelgrid.matrix.turns import along_versions
from support.records import column, matrix
from support.scratch import REPOSITORY

PAGE = (REPOSITORY / "docs/examples.md").read_text()
EXAMPLES = dict(re.findall(r"(?ms)^## (.*?)$.*?^```toml\n(.*?)^```", PAGE))
NEURON, ROCM, NVIDIA = EXAMPLES
RELEASES = ["torch-2.13-cu126", "torch-2.13-cu130", "torch-2.14-cu130"]
NIGHTLY = "torch-nightly-cu130"


@pytest.fixture
def load(tmp_path):
    def load(title):
        (tmp_path / "matrix.toml").write_text(EXAMPLES[title])
        return config.load(tmp_path / "matrix.toml", tmp_path)

    return load


def jobs(project, occasion):
    return {job["env"]: job for job in plan(project, "all", occasion)["include"]}


@pytest.mark.parametrize(
    ("title", "occasion", "planned"),
    [
        (NEURON, Occasion("push"), ["cpu"]),
        (NEURON, Occasion("pull_request"), ["cpu"]),
        (NEURON, Occasion("pull_request", ["neuron"]), ["cpu", "neuron-2.33"]),
        (NEURON, Occasion("schedule"), ["cpu", "neuron-2.33"]),
        (ROCM, Occasion("pull_request", changed=["README.md"]), []),
        (ROCM, Occasion("pull_request", changed=["csrc/a.hip"]), ["rocm-gfx942"]),
        (ROCM, Occasion("pull_request", ["mi355"], ["csrc/a.hip"]), ["rocm-gfx942", "rocm-gfx950"]),
        (ROCM, Occasion("schedule"), ["rocm-gfx942", "rocm-gfx950"]),
        (NVIDIA, Occasion("pull_request"), RELEASES),
        (NVIDIA, Occasion("schedule"), [*RELEASES, NIGHTLY]),
    ],
)
def test_what_each_event_runs(load, title, occasion, planned):
    assert list(jobs(load(title), occasion)) == planned


def test_the_second_chip_has_its_own_runner_and_build_in_the_same_image(load):
    project = load(ROCM)
    job = jobs(project, Occasion("schedule"))["rocm-gfx950"]
    assert job["runs-on"] == ["self-hosted", "gfx950"]
    assert job["container"]["image"].startswith("rocm/pytorch:")
    assert "/dev/kfd" in job["container"]["options"]
    assert project.envs["rocm-gfx950"].install[-1].env == {"PYTORCH_ROCM_ARCH": "gfx950"}


def test_only_the_nightly_is_optional_and_it_follows_the_newest_release(load):
    project = load(NVIDIA)
    assert [name for name, env in project.envs.items() if not env.required] == [NIGHTLY]
    columns = [
        column(name, {"t": "failed" if name == NIGHTLY else "passed"}, **vars(origin))
        for name, origin in project.origins.items()
    ]
    [turn] = along_versions(matrix(*columns))
    assert (turn.env, turn.how) == (NIGHTLY, "passed -> failed (torch 2.14 -> nightly)")
