"""The plugin, in a real environment with each Triton that it takes."""

import pytest

from kernelsuites.triton_cpu.switch import VERSIONS
from support.scratch import REPOSITORY

MATRIX = """
[envs.sim]
install = [
    {{ packages = ["torch==2.13.0+cpu"], index = "https://download.pytorch.org/whl/cpu" }},
    "numpy",
    "hypothesis",
    "triton=={version}.*",
]
plugins = ["kernelsuites.triton_cpu"]
{more}

[suites.unit]
pytest = ["tests"]
workers = 1
"""
LIBRARY = """
import torch
import triton
import triton.language as tl
from triton.language.extra.libdevice import tanh

ARCH = triton.runtime.driver.active.get_current_target().arch

@triton.jit
def kernel(x):
    tl.store(x, tanh(tl.load(x)))

@triton.jit
def in_assembly(x):
    tl.inline_asm_elementwise("s_nop 0", "=v", [], tl.int32, True, 1)
"""
TESTS = """
import library
import torch

def test_chip():
    assert library.ARCH == torch.cuda.get_device_properties(0).gcnArchName == "gfx942"
    assert torch.version.hip and not torch.version.cuda

def test_launch():
    x = torch.ones(1, device="cuda")
    library.kernel[(1,)](x)
    assert 0.76 < x.item() < 0.77

def test_assembly():
    library.in_assembly[(1,)](torch.ones(1))

def test_large():
    torch.randn(1 << 20, 1 << 20)
"""


@pytest.mark.parametrize(
    "version",
    [pytest.param(v, marks=pytest.mark.integration(essential=v == VERSIONS[-1])) for v in VERSIONS],
)
def test_its_own_tests_pass(project, version):
    for path in (REPOSITORY / "tests/with_triton").glob("*.py"):
        project.write(f"tests/{path.name}", path.read_text())
    project.write("ci/matrix.toml", MATRIX.format(version=version, more=""))
    project.kernelgrid("run", "sim")
    statuses = list(project.statuses(env="sim").values())
    assert statuses.count("passed") >= len(statuses) - 1 > 60  # 3.9 has no block pointers
    assert project.column("sim")["versions"]["triton"].startswith(version)


@pytest.mark.integration(essential=True)
def test_a_library_under_kernelgrid_and_under_plain_pytest(project):
    more = """
pythonpath = ["."]
preload = ["library"]
env = { KERNELGRID_TRITON_CHIP = "gfx942", KERNELGRID_TRITON_MAX_ELEMENTS = "1000" }
"""
    project.write("ci/matrix.toml", MATRIX.format(version=VERSIONS[-1], more=more))
    project.write("library.py", LIBRARY)
    project.write("tests/test_library.py", TESTS)
    project.kernelgrid("run", "sim")
    results = {name.rpartition("::")[2]: one for name, one in project.results(env="sim").items()}
    assert {name: one["status"] for name, one in results.items()} == {
        "test_chip": "passed",
        "test_launch": "passed",
        "test_assembly": "unsupported",
        "test_large": "unsupported",
    }
    assert project.column("sim")["evidence"] == "simulator"

    python = next(project.root.glob(".nox/**/sim/bin/python"))
    pytest_ = python, "-m", "pytest", "-p", "kernelsuites.triton_cpu", "-k", "not large"
    output = project.call(*pytest_, code=0, KERNELGRID_TRITON_CHIP="GFX942")
    assert "2 passed, 1 skipped" in output
    assert "1 passed without launching a Triton kernel" in output
    output = project.call(*pytest_, code=4, KERNELGRID_TRITON_CHIP="h100")
    assert "KERNELGRID_TRITON_CHIP is 'h100'. Choose from: sm75," in output

    for start, refusal in [
        ("import triton", "Triton was imported before"),
        ("import triton; triton.__version__ = '3.10.0'", "Triton 3.6 to 3.9, and this is 3.10.0"),
        ("import sys; sys.modules['triton'] = None", "needs triton, torch and numpy"),
    ]:
        code = f"{start}; import kernelsuites.triton_cpu.start"
        assert refusal in project.call(python, "-c", code, code=1)


def test_no_other_evidence_can_be_claimed(project):
    more = 'evidence = "host"'
    project.write("ci/matrix.toml", MATRIX.format(version=VERSIONS[-1], more=more))
    assert 'is always "simulator"' in project.kernelgrid("run", "sim", code=2)
