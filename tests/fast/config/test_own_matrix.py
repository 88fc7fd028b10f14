"""This repository's own ci/matrix.toml."""

from kernelgrid.config import project as config
from support.scratch import REPOSITORY


def test_no_hardware_environment_preloads():
    """Not until it has been seen to work on that hardware."""
    envs = config.load(REPOSITORY / "ci/matrix.toml", REPOSITORY).envs
    assert {bool(env.preload) for env in envs.values() if env.hardware} == {False}
