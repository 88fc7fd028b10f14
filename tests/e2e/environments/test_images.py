"""`base`, `container` and `setup`, through the real commands. The engine is a double."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import kernelgrid
from support import containers, machines
from support.bases import TORCH, make_base, snapshot, vendors_wheel
from support.containers import IMAGE
from support.scratch import KERNELGRID, wait_until

OWNER = 4321


def test_a_run_in_an_image_on_its_python(project):
    base = make_base(project, vendors_wheel(project, "torch", TORCH))
    project.wheel("kgdemo", "1", requires=["torch"])
    on_path = project.write("../opt/of_image.py").parent
    containers.engine(project, PYTHONPATH=str(on_path), PATH=f"{base}/bin:{os.environ['PATH']}")
    project.configure(
        env=f"""
        container = {{ image = "{IMAGE}", options = "--shm-size 16g" }}
        base = "python3"
        setup = ["echo $KERNELGRID_CONTAINER > made.txt"]
        install = ["kgdemo"]
        needs-env = {{ MY_TOKEN = "a token" }}
        """
    )
    project.write(
        "tests/test_a.py",
        """
        import os, pathlib, kgdemo, of_image, torch
        def test_variables(): assert "MY_TOKEN" in os.environ and "PRIVATE" not in os.environ
        def test_cache(): pathlib.Path(os.environ["TRITON_CACHE_DIR"], "a").mkdir(parents=True)
        def test_wrong(): assert 0
        def test_left_out(): pass
        """,
    )
    project.commit()
    is_root = os.geteuid() == 0
    if is_root:  # as a container sees a user's checkout
        subprocess.run(["chown", "-R", f"{OWNER}:{OWNER}", project.root], check=True)
    before, caches, wheels = snapshot(base), project.folder / "caches", project.folder / "wheels"
    project.environ |= {"MY_TOKEN": "s3cr3t-value", "PRIVATE": "1", "PIP_FIND_LINKS": str(wheels)}
    output = project.nox(
        "-s", "cpu", "--", "-k", "not left", code=1, KERNELGRID_CACHE_DIR=str(caches)
    )

    assert "tests failed" in output
    assert project.statuses() == {
        "test_variables": "passed",
        "test_cache": "passed",
        "test_wrong": "failed",
    }
    assert project.results()["test_wrong"]["rerun"].startswith("nox -s cpu")
    versions = project.column()["versions"]
    assert versions["torch"] == TORCH
    assert (base / f"lib/python{versions['python'].rpartition('.')[0]}").is_dir()
    assert project.read("made.txt") == f"{IMAGE}\n"
    assert snapshot(base) == before
    assert list(caches.glob("cpu/*/triton/a"))
    assert not list(project.root.glob(".nox/.kernelgrid/containers/run-*"))

    call = containers.calls(project)[0]
    assert "s3cr3t" not in str(call)
    assert call["options"]["--shm-size"] == ["16g"]
    assert call["mounts"][str(project.root)] is call["mounts"][str(caches / "cpu")] is True
    assert call["mounts"][str(wheels)] is False
    assert call["mounts"][str(Path(kernelgrid.__file__).resolve().parent)] is False
    if is_root:
        written = ["made.txt", "reports/cpu/unit.xml", ".nox/cpu/pyvenv.cfg"]
        assert {(project.root / name).stat().st_uid for name in written} == {OWNER}
        assert project.column()["commit"]  # git has trusted the checkout


@pytest.mark.parametrize("ending", ["stopped", "killed"])
def test_a_container_shares_the_hosts_locks_and_keeps_results_when_it_is_ended(project, ending):
    machines.amd(project, 90402)
    containers.engine(project, "podman")
    project.configure(env=f'container = "{IMAGE}"\nhardware = {{ vendor = "rocm" }}')
    project.write(
        "tests/test_a.py",
        "import time\ndef test_a(): pass\ndef test_b(): open('begun', 'w'); time.sleep(600)",
    )
    process = project.start(*KERNELGRID, "run", "cpu")
    wait_until(lambda: (project.root / "begun").exists() or process.poll() is not None, 300)
    assert "gfx942, in use" in project.kernelgrid("doctor")
    assert containers.calls(project)[0]["mounts"][project.environ["KERNELGRID_LOCK_DIR"]]
    if ending == "stopped":
        process.terminate()
    else:
        if os.geteuid() == 0:  # so that root's files in there are not the user's
            os.chown(next(project.root.glob(".nox/.kernelgrid/containers/run-*")), OWNER, OWNER)
        os.kill(int((project.folder / "container.pid").read_text()), signal.SIGKILL)
    output = process.communicate(timeout=120)[0]
    assert process.returncode, output
    assert project.column()["state"] == "interrupted", output
    assert project.statuses()["test_a"] == "passed"
    started = [call for call in containers.calls(project) if "mounts" in call]
    assert len(started) == (2 if ending == "killed" and os.geteuid() == 0 else 1)


@pytest.mark.parametrize(
    ("keys", "variables", "state", "words"),
    [
        ('container = "no/such:1"', {}, "install-failed", "pull access denied for no/such:1"),
        (f'container = "{IMAGE}"', {"KERNELGRID_ENGINE": "kgnone"}, "install-failed", "kgnone"),
        (f'container = "{IMAGE}"\nhardware.vendor = "rocm"', {}, "no-device", "rocm"),
        (f'container = "{IMAGE}"', {"KERNELGRID_CONTAINER": "other"}, "mismatch", "other"),
        (
            # The set-up shows that the run went on, in this process.
            f'container = "{IMAGE}"\nsetup = ["echo $MY_TOKEN; false | cat", "touch later"]',
            {"KERNELGRID_CONTAINER": IMAGE, "MY_TOKEN": "s3cr3t-value"},
            "install-failed",
            "a command of 'setup' exited with code 1: echo $MY_TOKEN; false | cat\n***",
        ),
    ],
)
def test_when_no_container_is_started(project, keys, variables, state, words):
    containers.engine(project)
    project.configure(env=keys)
    project.kernelgrid("run", "cpu", code=3, **variables)
    assert project.column()["state"] == state
    assert words in project.column()["reason"]
    assert not containers.calls(project)
    assert not (project.root / "later").exists()


def test_an_environment_that_is_not_selected_pulls_no_image(project):
    containers.engine(project)
    project.configure(env=f'container = "{IMAGE}"\nhardware.vendor = "rocm"')
    project.nox("-s", "cpu", KERNELGRID_NOT_SELECTED="unit")
    assert project.column()["state"] == "not-selected"
    assert not containers.calls(project)


def test_here_needs_neither_the_container_nor_the_base(project):
    containers.engine(project)
    project.configure(env=f'container = "{IMAGE}"\nbase = "/no/such"\nsetup = "false"')
    project.write("tests/test_a.py", "def test_a(): pass")
    project.run()
    assert project.statuses() == {"test_a": "passed"}
    assert not containers.calls(project)


def test_doctor_looks_for_the_engine_and_the_base(project):
    containers.engine(project)
    project.configure(env=f'container = "{IMAGE}"', more='[envs.ami]\nbase = "/no/such"')
    output = project.kernelgrid("doctor")
    assert f"it runs in {IMAGE}, with {project.folder}/bin/docker" in output
    assert "ami: cannot run here (install-failed): the base /no/such is not on" in output
