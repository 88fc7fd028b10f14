"""`--version`, `--verbose`, and the folders that `doctor` names."""

import re
from importlib.metadata import version

import pytest

from support.wheels import TEST_TOOLS, repack

ENV = "sdk-3.9"
UV_COMMAND = re.compile(r"\buv\b.* (venv|pip install)\b")


@pytest.fixture
def offline(project):
    """An environment that builds from local wheels alone."""
    for name in ("kgdemo", "kgother"):
        project.wheel(name, "1.0")
    for name in TEST_TOOLS:
        repack(name, project.folder / "wheels")
    project.environ |= {
        "PIP_FIND_LINKS": str(project.folder / "wheels"),
        "PIP_NO_INDEX": "1",
        "UV_CACHE_DIR": str(project.folder / "uv-cache"),
    }
    install(project, "kgdemo")


def install(project, package):
    project.configure('command = ["true"]', more=f'[envs."{ENV}"]\ninstall = ["{package}"]')


def prose(output):
    return "\n".join(line for line in output.splitlines() if not UV_COMMAND.search(line))


def test_the_version_needs_no_project(project):
    assert version("kernelgrid") in project.kernelgrid("--version").split()


def test_verbose_says_why_it_builds_and_shows_the_commands(project, offline):
    assert not UV_COMMAND.search(project.kernelgrid("run", ENV))

    output = project.kernelgrid("--verbose", "run", ENV, "--refresh")
    assert set(UV_COMMAND.findall(output)) == {"venv", "pip install"}
    assert "refresh" in prose(output)

    install(project, "kgother")
    output = project.kernelgrid("run", ENV, "--verbose")
    assert re.search(r"\buv\b.* pip install .*kgother", output)
    assert re.search("change|differ", prose(output))


def test_doctor_names_the_folder_of_each_environment(project, offline):
    project.kernelgrid("run", ENV)
    (built,) = project.root.glob(".nox/*/pyvenv.cfg")
    assert built.parent.name != ENV
    output = project.kernelgrid("doctor")
    assert f".nox/{built.parent.name}" in output
    assert ".nox/cpu" in output
