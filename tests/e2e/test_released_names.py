"""Every flag, key, session and test id that release 1 offered is still there."""

import re
import sys
import tomllib

import pytest

from support.scratch import RELEASED, REPOSITORY

FLAGS = {
    "run": "--config --here --refresh --suite --jobs --shard --durations",
    "report": "--config --out --require --baseline --plan",
    "diff": "--config",
    "expect": "--config --reason --when --env --test",
    "plan": "--config --pools",
    "init": "--backend",
    "doctor": "--config",
}
EVERY_KEY = """
[suites.a]
pytest = []
timeout = 1
workers = "auto"
devices = 1
retries = 1
fail-on = "x"
[suites.b]
command = ["true"]
cases = '(?P<name>a)(?P<status>b)'
[suites.c]
command = ["true"]
junit = "*.xml"
[envs._base]
description = "d"
tags = ["t"]
default = false
python = "3.12"
install = ["a", { packages = ["b"], index = "i", env = { A = "1" }, args = ["--no-deps"] }]
env = { A = "1" }
pythonpath = ["src"]
imports = ["a"]
preload = ["a"]
[envs."gpu-{version}"]
extends = "_base"
versions = ["1"]
suites = ["a"]
backend = "a.b"
tier = "perf"
evidence = "device"
hardware = { vendor = "rocm", arch = "gfx942" }
health = "a:b"
runs-on = "gpu"
shards = 2
"""


@pytest.mark.parametrize("command", FLAGS)
def test_flags(project, command):
    offered = re.findall(r"--[\w-]+", project.kernelgrid(command, "--help"))
    assert set(FLAGS[command].split()) <= set(offered)


def test_configuration_keys(project):
    project.write("ci/matrix.toml", EVERY_KEY)
    keys = 'test = "*"\nenvs = "*"\nwhen = "a<1"\nstatus = "error"\nmessage = "m"\nreason = "r"'
    project.write("ci/expected.toml", f"[[known]]\n{keys}")
    assert '"gpu-1@2-of-2"' in project.kernelgrid("plan")


def test_sessions(project):
    listing = project.nox("--noxfile", str(REPOSITORY / "noxfile.py"), "--list")
    offered = re.findall(r"(?m)^[*-] (\S+)", listing)
    assert set((RELEASED / "sessions.txt").read_text().split()) <= set(offered)


@pytest.mark.parametrize(
    ("env", "suites"),
    [("cpu", "fused sparse vae attention gdn aiter"), ("triton-3.9", "interpreter compile")],
)
def test_ids_of_the_built_in_suites(project, env, suites):
    configuration = (REPOSITORY / "ci/matrix.toml").read_text()
    modules = [tomllib.loads(configuration)["suites"][s]["pytest"][1] for s in suites.split()]
    python = sys.executable
    if env != "cpu":
        project.write("ci/matrix.toml", configuration)
        project.nox("-s", env, "--install-only")
        python = project.root / ".nox/triton-3-9/bin/python"
    project.write(
        "lister.py",
        """
        def pytest_itemcollected(item):
            print(f"id: kernelsuites.{item.path.stem}::{item.name}")
        """,
    )
    listing = project.call(
        *[python, "-m", "pytest", "-p", "lister", "--collect-only", "-qq", "--pyargs", *modules],
        code=0,
        KERNELGRID_BACKEND="kernelsuites.backends.pytorch",
        KERNELGRID_TARGET="gfx942",
        KERNELGRID_TIER="perf",
        PYTHONPATH=str(REPOSITORY / "tests/doubles"),
    )
    released = (RELEASED / "test-ids.txt").read_text().splitlines()
    wanted = {test for test in released if test.partition("::")[0] in modules}
    assert wanted
    assert wanted <= set(re.findall("id: (.*)", listing))
