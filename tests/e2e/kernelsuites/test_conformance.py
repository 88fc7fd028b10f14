"""The conformance suites, run through kernelgrid on backends that are right and wrong."""

import shutil
import sys

import pytest

from support import machines
from support.scratch import REPOSITORY

PYTORCH = "kernelsuites.backends.pytorch"


@pytest.fixture
def swiglu(project):
    """Runs one case against a backend whose swiglu has `body`."""

    def run(body="return right", head="", env="", case="32x4096-float32", code=0):
        project.write(
            "mine.py",
            f"import random, torch, kernelgrid\n{head}\ndef swiglu(gate, up):\n"
            f"    right = torch.nn.functional.silu(gate) * up\n    {body}",
        )
        project.configure(
            'pytest = ["--pyargs", "kernelsuites.fused"]',
            f'backend = "mine"\npreload = ["torch"]\n{env}',
        )
        project.run("--", "--kg-test", f"unit::kernelsuites.fused::test_swiglu[{case}]", code=code)
        return project.results()[f"test_swiglu[{case}]"]

    return run


@pytest.mark.parametrize(
    ("body", "head", "message"),
    [
        ("return right * 0.84", "", "everything is scaled by 0.84"),
        ("return up.copy_(right)", "", "modified its input tensor number 2"),
        ("return right.to('meta')", "", "is on meta, but the inputs are on cpu"),
        ("return right * (1 + 1e-6 * torch.rand_like(up))", "REPEATABLE = ['swiglu']", "differs"),
        ("return right.half().float()", "PRECISION = {('geglu', 'float32'): 2**-11}", "budget"),
        ("return right", "PRECISION = {('swiglu', 'float32'): 0.5}", "at most 2**-8"),
    ],
)
def test_a_wrong_kernel_is_red_and_never_timed(swiglu, body, head, message):
    result = swiglu(body, head, 'tier = "perf"', code=1)
    assert message in result["message"]
    assert "microseconds" not in result


def test_a_failure_records_its_budget_and_map(swiglu):
    result = swiglu("right[:, 2048:] = 0; return right", code=1)
    assert result["budget_used"] > 100
    assert result["error_map"].startswith("0" * 16 + "9")
    assert result["backend"] == "mine"
    assert result["op"] == "swiglu"
    assert result["file"].endswith("kernelsuites/fused.py")


def test_a_declared_precision_is_allowed_and_shown(swiglu):
    result = swiglu("return right.half().float()", "PRECISION = {('swiglu', 'float32'): 2**-11}")
    assert result["precision"] == pytest.approx(2**-11, rel=0.01)


def test_declared_layouts_and_a_reused_output_are_shown(swiglu):
    head = "LAYOUTS = ['pitch']\nREUSES_OUTPUT = True"
    shown = swiglu(head=head, case="layouts-float32")["properties"]
    assert (shown["layouts"], shown["reuses_output"]) == ("contiguous, pitch", "true")
    assert "leave out offset" in shown["not_checked"]


def test_a_crash_names_its_layout(swiglu):
    body = "return os.abort() if gate.data_ptr() % 16 else right"
    result = swiglu(body, "import os", case="layouts-float32", code=1)
    assert result["status"] == "crashed"
    assert "in the layout offset" in result["message"]


def test_timings_only_in_perf_and_never_of_a_simulator(swiglu):
    result = swiglu(env='tier = "perf"')
    moved = 3 * 32 * 4096 * 4
    assert result["gb_per_s"] == pytest.approx(moved / result["microseconds"] / 1e3, rel=0.01)
    assert "microseconds" not in swiglu(env='tier = "full"')
    assert "microseconds" not in swiglu(env='tier = "perf"\nevidence = "simulator"')


def test_a_backend_on_the_cpu_never_earns_device(project, swiglu):
    machines.nvidia(project, "9.0")
    as_if_on_a_gpu = (
        "torch.version.cuda = '13.0'\ntorch.cuda.is_available = lambda: True\n"
        "torch.cuda.get_device_capability = lambda i: (9, 0)\n"
        "import fake_device\nfake_device.install('cuda')"
    )
    shutil.copy(machines.DOUBLES / "fake_device.py", project.root)
    result = swiglu(head=as_if_on_a_gpu, env='hardware = { vendor = "cuda" }\nimports = ["mine"]')
    assert (result["status"], project.column()["evidence"]) == ("passed", "host")


def test_the_first_backend_that_has_an_op_serves_it(project):
    project.write("mine.py", "import kernelgrid\ndef geglu(*_): raise kernelgrid.Unsupported('no')")
    project.configure(
        'pytest = ["--pyargs", "kernelsuites.fused", "-k", "1x1-float32"]\nworkers = 1',
        f'backend = ["mine", "{PYTORCH}"]',
        '[envs.bare]\nbackend = "mine"\n[envs.none]',
    )
    project.run()
    assert project.statuses()["test_geglu[1x1-float32]"] == "unsupported"
    assert project.results()["test_swiglu[1x1-float32]"]["backend"] == PYTORCH
    assert "mine has no swiglu" in project.run(env="bare", code=3)
    assert "this suite needs a backend" in project.run(env="none", code=1)
    assert list(project.statuses(env="none").values()) == ["error"]


def test_a_users_own_check_reaches_the_matrix(project):
    project.configure()
    project.write(
        "tests/test_a.py",
        "import torch\nfrom kernelsuites import assert_close\nx = torch.rand(99, 99).half()\n"
        "def test_a(): assert_close(x.exp(), torch.exp, x)",
    )
    project.run()
    assert 0.1 < project.results()["test_a"]["budget_used"] < 1


def test_the_audit_fails_when_a_case_is_lost(project):
    audit = "import sys, benchmarks.audit.__main__ as audit; {}; sys.exit(audit.main())"
    arguments = ["--op", "geglu", "--seeds", "1"]
    for change, code in (("pass", 0), ("audit.OPS['geglu'].cases[1:] = []", 1)):
        command = [sys.executable, "-c", audit.format(change), *arguments]
        output = project.call(*command, code=code, PYTHONPATH=str(REPOSITORY))
        assert ("SURVIVED" in output) == bool(code)
