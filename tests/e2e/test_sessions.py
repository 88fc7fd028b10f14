"""The Nox side, as users type it."""

import json
import os
import pty
import subprocess
import sys

import pytest

from support.scratch import KERNELGRID, REPOSITORY

ENVS = """
    [envs."sdk-{version}"]
    versions = ["1.0", "2.0"]
    env = { SDK = "{version}" }
    tags = ["sdk"]
    [envs.broken]
    imports = ["no_such_sdk"]
    [envs.rocm-gfx1250]
    hardware = { vendor = "rocm", arch = "gfx1250" }
    install = ["must-not-be-asked-for"]
"""


@pytest.fixture
def grid(project):
    project.configure(more=ENVS)
    project.write(
        "tests/test_a.py",
        "import os\ndef test_a(): pass\ndef test_b(): assert os.environ.get('SDK') != '1.0'",
    )
    return project


def states(project):
    return {name: env["state"] for name, env in project.matrix["envs"].items()}


def test_list_shows_every_environment_and_writes_nothing(grid):
    assert "- rocm-gfx1250" in grid.nox("--list")
    listed = json.loads(grid.nox("--list", "--json", "-t", "sdk", "gfx1250"))
    assert [session["session"] for session in listed] == ["sdk-1.0", "sdk-2.0", "rocm-gfx1250"]
    assert not (grid.root / "reports").exists()


@pytest.mark.parametrize("options", [[], ["-j", "2"]])
def test_one_matrix_at_the_end_also_after_failures(grid, options):
    output = grid.nox(*options, code=1)
    assert output.count("Report: ") == 1
    assert output.splitlines()[-1].startswith("Report: ")
    assert states(grid) == {
        **dict.fromkeys(["cpu", "sdk-1.0", "sdk-2.0"], "ran"),
        "broken": "install-failed",
        "rocm-gfx1250": "absent",
    }
    assert grid.statuses(env="sdk-1.0")["test_b"] == "failed"
    assert grid.statuses(env="sdk-2.0")["test_b"] == "passed"


def test_arguments_reach_pytest_and_other_columns_show_their_age(grid):
    grid.nox("-s", "cpu")
    output = grid.nox("-t", "sdk", "--", "-v", "-k", "not test_b")
    assert "test_a PASSED" in output
    assert "from an earlier run" in output
    assert grid.statuses(env="sdk-1.0") == {"test_a": "passed"}


def test_no_device_skips_on_a_workstation_and_fails_in_ci(grid):
    output = grid.nox("-s", "rocm-gfx1250")
    for part in ("skipped", "looked for a rocm device of architecture gfx1250", "cpu, sdk-1.0"):
        assert part in output
    grid.nox("-s", "rocm-gfx1250", code=1, CI="true")
    grid.kernelgrid("run", "rocm-gfx1250", code=3)
    assert states(grid)["rocm-gfx1250"] == "no-device"
    assert not (grid.root / ".nox/rocm-gfx1250").exists()


def test_install_only(grid):
    grid.nox("-s", "cpu", "--install-only")
    assert (grid.root / ".nox/cpu/bin/python").exists()
    assert not (grid.root / "reports").exists()


def test_suites_run_side_by_side(project):
    project.configure(more='[suites.other]\npytest = ["tests"]\ntimeout = 60')
    project.write(
        "tests/test_a.py",
        """
        import glob, os, time
        def test_meet():
            open(f"here-{os.getpid()}", "w")
            while len(glob.glob("here-*")) < 2: time.sleep(0.05)
        """,
    )
    project.run("--jobs", "2")
    assert project.statuses() == project.statuses("other") == {"test_meet": "passed"}


def test_a_bare_nox_runs_this_checkout_in_script_mode(project):
    checkout = project.root
    for name in ("noxfile.py", "ci/kernelgrid", "refs", "suites"):
        (checkout / name).unlink(missing_ok=True)
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).symlink_to(REPOSITORY / name)
    project.configure(more="[envs.second]")
    project.write("tests/test_a.py", "def test_a(): pass")
    bare = project.folder / "bare"
    project.call("uv", "venv", "--python", sys.executable, str(bare), code=0)
    project.call("uv", "pip", "install", "--python", str(bare), "nox", code=0)
    output = project.call(str(bare / "bin/nox"), "-j", "2", code=0)
    assert (checkout / ".nox/_nox_script_mode").is_dir()
    assert output.count("Report: ") == 1
    assert states(project) == {"cpu": "ran", "second": "ran"}


def test_progress_is_live_on_a_terminal_and_plain_in_a_log(project):
    project.configure()
    project.write("tests/test_a.py", "import time\ndef test_slow(): time.sleep(1)")
    log = project.run()
    assert "cpu: unit: started\n" in log
    assert "\x1b" not in log

    ours, theirs = pty.openpty()
    command = [*KERNELGRID, "run", "cpu", "--here"]
    environ = project.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=project.root, env=environ, stdout=theirs):
        os.close(theirs)
        screen = b""
        while b"Report: " not in screen:
            screen += os.read(ours, 4096)
    os.close(ours)
    assert b"0/1" in screen
    assert b"test_slow" in screen.partition(b"1 passed")[0]
