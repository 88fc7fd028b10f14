"""A container's options, which the double of each engine must accept, and who owns its files."""

import os
import shlex
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from kernelgrid.base.errors import UsageError
from kernelgrid.base.redact import Redactor
from kernelgrid.config import project as config
from kernelgrid.config.schema import Env
from kernelgrid.environments.container_options import container_options, job_container
from kernelgrid.environments.containers import mounts, passed, toolkit
from kernelgrid.environments.containers.engine import ContainerEngine
from kernelgrid.environments.containers.ownership import acting_for_owner
from kernelgrid.hardware import VENDORS
from kernelgrid.model.words import CannotRun
from support import containers, machines
from support.containers import IMAGE
from support.scratch import REPOSITORY

MACHINES = {
    "cuda": lambda project: machines.nvidia(project, "9.0", "9.0"),
    "rocm": lambda project: machines.amd(project, 90402, 90402),
    "neuron": lambda project: machines.neuron(project, "Inf2", chips=2, cores=1),
}


def env_of(vendor="", options=""):
    hardware = {"hardware": {"vendor": vendor}} if vendor else {}
    return Env.model_validate({"container": {"image": IMAGE, "options": options}, **hardware})


@pytest.mark.parametrize("kind", ["docker", "podman"])
@pytest.mark.parametrize("vendor", VENDORS)
def test_a_container_gets_the_devices_that_the_hosts_mask_allows(project, vendor, kind):
    MACHINES[vendor](project)
    containers.engine(project, kind, name="docker", PATH="/no/programs")
    second = VENDORS[vendor].find_devices(project.environ)[1]
    mask = {name: value for name, value in VENDORS[vendor].select([second.id]).items() if value}
    engine = ContainerEngine(project.root, project.environ | mask, Redactor())
    options = container_options(
        env_of(vendor),
        is_podman=engine.is_podman,
        nodes=os.listdir(project.folder / "sysroot/dev"),
        locks=str(project.root),
    )
    ending = engine.run(
        [f"--workdir={project.root}", *options], IMAGE, ["/bin/sh", "-c", "command -p env > seen"]
    )
    assert (ending.code, ending.complaint) == (0, "")
    inside = dict(line.split("=", 1) for line in project.read("seen").splitlines())
    assert inside["KERNELGRID_CONTAINER"] == IMAGE
    assert VENDORS[vendor].find_devices(inside) == [second]


@pytest.mark.parametrize(
    ("vendor", "own", "dropped"),
    [
        ("cuda", "--gpus device=1", "--gpus=all"),
        ("rocm", "--device /dev/dri/renderD129", "--device=/dev/dri"),
        ("neuron", "--device=/dev/neuron3", "--device=/dev/neuron0"),
        (
            "cuda",
            "-v /var/locks:/tmp/kernelgrid-locks",
            "--volume=/tmp/kernelgrid-locks:/tmp/kernelgrid-locks",
        ),
    ],
)
def test_the_users_own_choice_replaces_ours(vendor, own, dropped):
    usual = container_options(env_of(vendor))
    assert dropped in usual
    usual.remove(dropped)
    assert container_options(env_of(vendor, own)) == [*usual, *own.split()]


def test_a_jobs_options_keep_each_word_whole():
    env = env_of(options="--env 'A=two words' --gpus '\"device=0,1\"'")
    assert shlex.split(job_container(env)["options"]) == container_options(env)
    assert job_container(Env()) is None


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ('"--privileged"', "Write an image"),
        ('{ options = "--rm" }', "image"),
        ('{ image = "a", options = "b --rm" }', "Write an option first"),
        ('{ image = "a", options = "--env \'A" }', "quotation"),
    ],
)
def test_a_wrong_container_is_refused(project, value, words):
    project.configure(env=f"container = {value}")
    with pytest.raises(UsageError, match=f"container.*{words}"):
        config.load(project.root / "ci/matrix.toml", project.root)


def test_docker_comes_before_podman_and_one_is_needed(project):
    variables = {"PATH": str(project.folder / "bin")}
    with pytest.raises(CannotRun, match="needs docker or podman"):
        ContainerEngine(project.root, variables, Redactor())
    for kind in ("podman", "docker"):
        containers.engine(project, kind)
        assert Path(ContainerEngine(project.root, variables, Redactor()).program).name == kind


def test_mounts_follow_links_and_take_any_name(project):
    odd = project.write('../a, "b":c/file').parent.resolve()
    wheels = project.write("../wheels/file").parent.resolve()
    (project.root / ".nox").symlink_to(odd)
    containers.engine(project)
    options = mounts.mount_options(
        [project.root, project.root / ".nox"], [wheels, odd / "file", odd / "absent"], []
    )
    engine = ContainerEngine(project.root, project.environ, Redactor())
    assert engine.run([f"--workdir={project.root}", *options], IMAGE, ["/bin/true"]).code == 0
    expected = {str(project.root): True, str(odd): True, str(wheels): False}
    assert containers.calls(project)[0]["mounts"] == expected


def test_a_work_tree_brings_its_repository(project):
    project.write("sub/file")
    project.commit()
    project.call("git", "worktree", "add", "../tree", code=0)
    tree = project.folder / "tree"
    assert mounts.outermost(mounts.checkout_of(tree / "sub")) == [project.root / ".git", tree]


def test_a_local_mirror_is_mounted_with_its_files(project):
    index = project.write("mirror/simple/index.html").parent
    places = passed.places_in({"UV_INDEX": f"https://example.invalid/simple {index.as_uri()}"})
    assert passed.local_places(places, project.root) == [index.parent]


def test_an_image_without_a_python_for_kernelgrid_says_so(project):
    programs = project.folder / "programs"
    programs.mkdir()
    variables = {
        "PATH": str(programs),
        "UV_CACHE_DIR": str(project.folder / "cache"),
        "UV_PYTHON_INSTALL_DIR": str(project.folder / "pythons"),
        "UV_PYTHON_INSTALL_MIRROR": programs.as_uri(),
    }
    command = toolkit.start_command(project.root, "unused", no_index=True)
    done = subprocess.run(command, env=variables, cwd=programs, capture_output=True, text=True)
    assert done.returncode
    assert f"cpython-{sysconfig.get_python_version()}." in done.stderr
    assert "needs Python 3.11 or later beside the image's own" in done.stderr


def test_the_toolkit_has_all_that_kernelgrid_needs():
    needs = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    assert sorted(toolkit.DEPENDENCIES) == sorted(Requirement(one).name for one in needs)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_root_hands_back_its_own_files_and_no_others(project, monkeypatch):
    monkeypatch.setenv("KERNELGRID_LOCK_DIR", str(project.folder / "locks"))
    monkeypatch.setenv("SUDO_UID", "")
    os.chown(project.root, 4321, 1234)
    outside, third = project.write("../outside/file"), project.write("third")
    os.chown(third, 99, 99)
    with acting_for_owner(project.root, [project.root, project.folder / "caches/cpu"]):
        made = [project.write("reports/cpu/a.xml"), project.write("../caches/cpu/b")]
        (project.root / "link").symlink_to(outside.parent)
    for path in (*made, made[0].parent, project.folder / "caches", project.root / "link"):
        assert (path.lstat().st_uid, path.lstat().st_gid) == (4321, 1234)
    assert [path.stat().st_uid for path in (outside, outside.parent, third)] == [0, 0, 99]
