"""`preload` changes how a process starts, and nothing that a test can see."""

import json

import pytest

from kernelgrid import config
from scratch import REPOSITORY

TESTS = """
import json, os, random, numpy, pytest, torch

@pytest.mark.parametrize("number", range(2))
def test_report(number):
    seen = {
        "draws": [random.random(), numpy.random.rand(), torch.rand(1, dtype=torch.float64).item()],
        "same": [os.environ["MINE"], torch.get_num_threads(), str(torch.get_default_dtype())],
    }
    with open("seen", "a") as file: print(json.dumps(seen), file=file)
    os.environ["MINE"] = "spoilt"
    torch.set_num_threads(7)
    torch.set_default_dtype(torch.float16)
    torch.manual_seed(0), numpy.random.seed(0), random.seed(0)
    os.abort()
"""


@pytest.mark.parametrize("preload", ["[]", '["torch", "numpy.random"]'], ids=["plain", "preload"])
def test_variables_threads_and_random_state_are_per_process(project, preload):
    project.configure(env=f'preload = {preload}\nenv = {{ MINE = "fresh", OMP_NUM_THREADS = "1" }}')
    project.write("tests/test_a.py", TESTS)
    project.run(code=1)
    first, second = map(json.loads, project.read("seen").splitlines())
    assert first["same"] == second["same"] == ["fresh", 1, "torch.float32"]
    assert not set(first["draws"]) & set(second["draws"])


def test_no_hardware_environment_preloads():
    """Not until it has been seen to work on that hardware."""
    envs = config.load(REPOSITORY / "ci/matrix.toml", REPOSITORY).envs
    assert {bool(env.preload) for env in envs.values() if env.hardware} == {False}
