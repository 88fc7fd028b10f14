import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# What the caller has set must not reach the runs under test.
_OUTSIDE = ("CI", "COLUMNS", "FORCE_COLOR", "PYTHONPATH", "GPU_DEVICE_ORDINAL")
_OUTSIDE_PREFIXES = ("KERNELGRID_", "NOX", "PYTEST_", "NEURON_", "GITHUB_")
_OUTSIDE_SUFFIXES = ("_VISIBLE_DEVICES", "_NUM_THREADS")


@pytest.fixture(scope="session", autouse=True)
def reference_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache. Returns the variable that does so."""
    name, folder = "KERNELGRID_REFERENCE_CACHE", str(tmp_path_factory.mktemp("references"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(name, folder)
        yield {name: folder}


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job ignores SIGINT, and so would each process that the tests start."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """kernelgrid, as a user would get it."""
    folder, repository = tmp_path_factory.mktemp("dist"), Path(__file__).parents[1]
    build = [sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "--out-dir", folder]
    subprocess.run(build, cwd=repository, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def project(tmp_path, reference_cache):
    """An empty project. No process that it starts may outlive the test."""
    # Late, since pytest also loads this file for the suites, in environments without dev tools.
    from support.scratch import Scratch

    environ = {
        name: value
        for name, value in os.environ.items()
        if name not in _OUTSIDE
        and not name.startswith(_OUTSIDE_PREFIXES)
        and not name.endswith(_OUTSIDE_SUFFIXES)
    }
    scratch = Scratch(tmp_path, environ | reference_cache)
    yield scratch
    assert scratch.end_leftovers() == []


@pytest.fixture
def all_plugins(project):
    """Runs with `--here` get every pytest plugin that is installed, and not just xdist."""
    project.has_all_plugins = True
