"""This repository's own ci/matrix.toml."""

from kernelgrid.config import project as config
from support.scratch import REPOSITORY


def test_no_hardware_environment_preloads():
    """Not until it has been seen to work on that hardware."""
    envs = config.load(REPOSITORY / "ci/matrix.toml", REPOSITORY).envs
    assert {bool(env.preload) for env in envs.values() if env.hardware} == {False}


def test_only_what_has_never_run_is_not_required():
    """The table in the manual says where each family of sessions has run."""
    envs = config.load(REPOSITORY / "ci/matrix.toml", REPOSITORY).envs
    never_run = {name for name, env in envs.items() if env.hardware or "neuron-sim" in name}
    assert {name for name, env in envs.items() if not env.required} == never_run
