"""Confirming that the SDK sees the devices, and what `doctor` says of them."""

import pytest

from support import machines


@pytest.fixture
def run_on(project):
    machines.nvidia(project, "9.0")
    machines.amd(project, 120500)
    machines.neuron(project, "Trn1", chips=1, cores=2)
    project.write("tests/test_a.py", "def test_a(): pass")

    def run(vendor, code, **variables):
        project.configure(env=f'hardware = {{ vendor = "{vendor}" }}\npythonpath = ["sdk"]')
        project.run(code=code, **variables)
        return project.column()

    return run


@pytest.mark.parametrize(
    ("vendor", "torch", "reason"),
    [
        ("cuda", None, "+cpu is not a CUDA build"),  # the real one
        ("rocm", None, "+cpu is not a HIP build"),
        ("neuron", None, "no torch-neuronx"),
        ("rocm", {"cuda": "13.0"}, "not a HIP build"),
        ("cuda", {"cuda": "13.0", "available": False}, "sees no GPU"),
        ("cuda", {"cuda": "13.0", "capability": (8, 0)}, "sees sm80, not sm90"),
        ("rocm", {"hip": "7.2", "gcn": "gfx942:xnack-"}, "sees gfx942, not gfx1250"),
    ],
)
def test_an_sdk_that_does_not_see_the_device_is_a_mismatch(project, run_on, vendor, torch, reason):
    if torch:
        machines.gpu_torch(project, **torch)
    column = run_on(vendor, code=3)
    assert column["state"] == "mismatch"
    assert reason in column["reason"]
    assert project.matrix["results"] == {}


@pytest.mark.parametrize(("fault", "reason"), [("no-code", "no kernel image"), ("zeros", "[0.0, ")])
def test_a_device_that_cannot_compute_is_one_mismatch(project, run_on, fault, reason):
    machines.gpu_torch(project, cuda="13.0")
    column = run_on("cuda", code=3, DOUBLE_FAULT=fault)
    assert column["state"] == "mismatch"
    assert reason in column["reason"]


def test_a_confirmed_device_is_evidence(project, run_on):
    machines.gpu_torch(project, hip="7.2", gcn="gfx1250:xnack-")
    project.write("tests/test_a.py", "import torch\ndef test_a(): torch.tensor([1], 'cuda')")
    column = run_on("rocm", code=0)
    assert [column[key] for key in ("evidence", "chip", "driver")] == [
        "device",
        "gfx1250",
        "6.16.6",
    ]


@pytest.mark.parametrize(("target", "code"), [("NEURON", 0), ("CPU", 3)])
def test_torch_xla_must_target_neuron(project, run_on, target, code):
    machines.gpu_torch(project)
    project.write("sdk/torch_xla/core/xla_model.py", "def xla_device(): return 'xla'")
    for name in ("torch_neuronx.py", "torch_xla/__init__.py"):
        project.write(f"sdk/{name}")
    project.write("sdk/torch_xla/runtime.py", f"def device_type(): return {target!r}")
    assert run_on("neuron", code)["state"] == ("mismatch" if code else "ran")


@pytest.mark.parametrize(
    ("variables", "code"),
    [({}, 3), ({"DOUBLE_FAULT": "zeros", "TORCH_NEURONX_COMPILE_ONLY": "1"}, 0)],
    ids=["fallback", "compile-only"],
)
def test_the_native_neuron_device_must_compute_unless_it_only_compiles(
    project, run_on, variables, code
):
    machines.gpu_torch(project)
    project.write(
        "sdk/torch_neuronx.py",
        """
        import torch
        torch.neuron = None
        def clear_op_tracking(): pass
        def get_fallback_ops(): return ["aten::mul"]
        """,
    )
    project.write("tests/test_a.py", "import torch_neuronx\ndef test_a(): pass")
    column = run_on("neuron", code, **variables)
    if code:
        assert (column["state"], column["reason"][-24:]) == ("mismatch", "ran aten::mul on the CPU")
    else:
        assert column["evidence"] == "compile-only"


def test_triton_without_pythons_header_is_one_failed_install(project):
    machines.nvidia(project, "9.0")
    machines.gpu_torch(project, cuda="13.0")
    project.write("sdk/triton.py")
    project.write("tests/test_a.py", "def test_a(): pass")
    machines.tool(project, "headerless-cc", "exec cc -nostdinc -E -x c -")
    keys = 'hardware = { vendor = "cuda" }\npythonpath = ["sdk"]'
    project.configure(env=keys)
    project.run(CC="headerless-cc")
    project.configure(env=f'{keys}\nimports = ["triton"]')
    project.run()
    project.run(code=3, CC="headerless-cc")
    assert project.column()["state"] == "install-failed"
    assert "-dev on Debian and Ubuntu" in project.column()["reason"]


def test_without_any_sdk_to_ask_the_device_is_not_claimed(project, run_on):
    project.configure(env='hardware = { vendor = "neuron" }')
    project.kernelgrid("run", "cpu")
    assert project.column()["evidence"] == "unverified"
    assert "1 passed unverified" in project.kernelgrid("report", "--require", "cpu")


def test_doctor(project):
    machines.amd(project, 90402, 90402)
    project.configure(
        env='imports = ["no_such_sdk"]',
        more='[envs.a]\nhardware = { vendor = "rocm", arch = "gfx942" }\n'
        '[envs.b]\nhardware = { vendor = "rocm", arch = "gfx1250" }',
    )
    project.run(code=3)
    output = project.kernelgrid("doctor")
    for line in (
        "rocm: 2 x gfx942, driver 6.16.6",
        "gfx942, free: ROCR_VISIBLE_DEVICES=1",
        "neuron: none (",
        "a: can run here, on 2 x gfx942",
        "b: cannot run here (no-device): looked for a rocm device of architecture gfx1250",
        "last run ended in install-failed: import no_such_sdk",
    ):
        assert line in output
