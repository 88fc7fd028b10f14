"""A keeper's watch over real processes that come and go."""

import subprocess
import sys

import pytest

from kernelgrid.hardware import device_files
from kernelgrid.hardware.device_files import Lookout, Sightings, open_sightings

FORKS = """
import os, sys
device, ballast = open(sys.argv[1]), bytearray(b"x") * 50_000_000  # which a fork is slow to free
for _ in range(300):
    if not (child := os.fork()):
        {ending}
    os.waitpid(child, 0)
"""


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.execvp('true', ['true'])"])
def test_a_fork_that_ends_or_starts_a_program_has_not_opened_the_device(
    tmp_path, monkeypatch, ending
):
    monkeypatch.setenv("KERNELGRID_SYSROOT", str(tmp_path))
    monkeypatch.setattr(device_files, "_BETWEEN_LOOKS", 0)
    device, log = tmp_path / "dev/nvidia0", str(tmp_path / "log")
    device.parent.mkdir()
    device.touch()
    with subprocess.Popen([sys.executable, "-c", FORKS.format(ending=ending), device]) as process:
        lookout = Lookout("nvidia0", log, process.pid)
        while process.poll() is None:
            lookout.look()
    sightings = Sightings.read(open_sightings(log))
    assert sightings.own
    assert not sightings.descendant
