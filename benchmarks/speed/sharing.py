"""Tests that wait for a compiler, on one mock GPU that eight workers share."""

from __future__ import annotations

import os
import runpy
import textwrap
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import NOX, Cost, Project, Row, slower

_MACHINES = Path(__file__).parents[2] / "tests/support/machines.py"
_WORKERS, _TESTS, _SECONDS = 8, 120, 2
_TEST_FILE = f"""\
import subprocess, pytest, torch

@pytest.mark.parametrize("size", range({_TESTS}))
def test_kernel(size):
    subprocess.run(["sleep", "{_SECONDS}"], check=True)
    assert torch.tensor([size], "cuda").tolist() == [size]
"""


class _MockMachine:
    """One GPU and its torch, made of the tests' doubles."""

    def __init__(self, project: Project) -> None:
        self.folder = project.root
        self.environ = {
            "PATH": os.environ["PATH"],
            "KERNELGRID_SYSROOT": str(self.folder / "sysroot"),
            "KERNELGRID_LOCK_DIR": str(self.folder / "locks"),
        }
        self._project = project
        machines = runpy.run_path(str(_MACHINES))
        machines["nvidia"](self, "9.0")
        machines["gpu_torch"](self, cuda="13.0")

    def write(self, name: str, text: str = "") -> Path:
        self._project.write(name, textwrap.dedent(text))
        return self.folder / name


def one_device(project: Project) -> Iterator[Row]:
    variables = _MockMachine(project).environ
    project.write("test_a.py", _TEST_FILE)
    # The mock's torch is a folder, and not a package. Like `init`'s example of a column on
    # hardware, this one preloads nothing.
    mock = {"install": [], "pythonpath": ["sdk"], "preload": [], "hardware": {"vendor": "cuda"}}
    project.init("", **mock, **{"per-device": _WORKERS})

    def run(*command: str, says: str = f"{_TESTS} passed") -> Cost:
        project.forget_runs()
        return project.run("env", *map("=".join, variables.items()), *command, says=says)

    session = NOX, "-s", "cpu"  # a bare `nox` leaves out what needs hardware
    run(*session, "--install-only", says="")
    xdist = ("PYTHONPATH=sdk", ".nox/cpu/bin/pytest", "-n", str(_WORKERS), "test_a.py")
    theirs, ours = project.medians(
        lambda: run(*xdist, "--junitxml", "a.xml"), lambda: run(*session)
    )
    work = f"{_TESTS} tests that wait {_SECONDS} s, on one mock GPU with `per-device = {_WORKERS}`"
    yield slower(f"{work}, against `pytest -n {_WORKERS}`", theirs, ours, 0.1)
