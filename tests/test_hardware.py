"""Finding devices, and confirming that the SDK sees them."""

import pytest

import machines
from kernelgrid import hardware
from kernelgrid.base.errors import CannotRun


def ids(project, vendor, arch="", **variables):
    return [device.id for device in hardware.probe(vendor, arch, project.environ | variables)]


@pytest.mark.parametrize(
    ("mask", "gpus"),
    [
        ("2,0", [2, 0]),
        ("GPU-1", [1]),
        ("1,9,0", [1]),
        ("0,-1,1", [0]),
        ("GPU-2000-aaaa, 1", [2, 1]),
    ],
)
def test_nvidia_masks(project, mask, gpus):
    machines.nvidia(project, "9.0", "9.0", "9.0")
    assert ids(project, "cuda", CUDA_VISIBLE_DEVICES=mask) == [f"GPU-{i}000-aaaa" for i in gpus]


@pytest.mark.parametrize("mask", ["", "-1", "0,0", "GPU-", "NoDevFiles"])
def test_nvidia_masks_that_hide_all(project, mask):
    machines.nvidia(project, "9.0", "9.0")
    with pytest.raises(CannotRun, match="hides every GPU"):
        ids(project, "cuda", CUDA_VISIBLE_DEVICES=mask)


def test_nvidia_architectures_and_slices(project):
    machines.nvidia(project, "8.0", "9.0", "9.0", mig=[1])
    for spelling in ("sm90", "sm_90", "9.0"):
        assert ids(project, "cuda", spelling) == ["MIG-10", "MIG-11", "GPU-2000-aaaa"]
    assert ids(project, "cuda") == ["GPU-0000-aaaa"]
    assert ids(project, "cuda", CUDA_VISIBLE_DEVICES="MIG-11") == ["MIG-11"]
    with pytest.raises(CannotRun, match=r"sm100, and found 1 x sm80 \(NVIDIA H100\), 3 x sm90"):
        ids(project, "cuda", "sm100")


def test_nvidia_smi_without_a_driver(project):
    machines.tool(project, "nvidia-smi", "echo 'could not communicate with the driver'; exit 9")
    with pytest.raises(CannotRun, match="exited with 9: could not communicate"):
        ids(project, "cuda")


def test_amd_architectures(project):
    machines.amd(project, 90402, 90500, 120500, 90012, 110501)
    devices = hardware.VENDORS["rocm"].find_devices(project.environ)
    assert [d.arch for d in devices] == ["gfx942", "gfx950", "gfx1250", "gfx90c", "gfx1151"]
    assert devices[0].driver == "6.16.6"


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ({}, ["0", "1", "2"]),
        ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "0"}, ["2"]),
        ({"HIP_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "0"}, ["1"]),
        ({"CUDA_VISIBLE_DEVICES": "2"}, ["2"]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-0000000000000ab2"}, ["1"]),
    ],
)
def test_amd_masks_stack_over_the_gpus_that_open(project, masks, expected):
    machines.amd(project, *[90402] * 4, closed=[0])
    assert ids(project, "rocm", **masks) == expected


def test_amd_masks_that_leave_nothing(project):
    machines.amd(project, *[90402] * 4)
    with pytest.raises(CannotRun, match="HIP_VISIBLE_DEVICES='3' hides"):
        ids(project, "rocm", ROCR_VISIBLE_DEVICES="3", HIP_VISIBLE_DEVICES="3")


def test_neuron_cores(project):
    machines.neuron(project, "Trn2", chips=2, cores=8)
    assert len(ids(project, "neuron", "trn2")) == 8
    assert ids(project, "neuron", NEURON_RT_VISIBLE_CORES="2-4,7") == ["2", "3", "4", "7"]
    paired = hardware.probe("neuron", "", project.environ)
    single = hardware.probe("neuron", "", project.environ | {"NEURON_LOGICAL_NC_CONFIG": "1"})
    assert paired[1].locks == single[2].locks + single[3].locks
    assert hardware.VENDORS["neuron"].select(["2", "3"])["NEURON_RT_VISIBLE_CORES"] == "2-3"


def test_neuron_ls_outranks_sysfs_on_cores(project):
    machines.neuron(project, "Trn2", chips=1, cores=4)
    listing = '[{"neuron_device": 0, "nc_count": 4, "logical_neuroncore_config": 2}]'
    machines.tool(project, "neuron-ls", f"echo '{listing}'")
    assert ids(project, "neuron") == ["0", "1", "2", "3"]


@pytest.fixture
def run_on(project):
    machines.nvidia(project, "9.0")
    machines.amd(project, 120500)
    machines.neuron(project, "Trn1", chips=1, cores=2)
    project.write("tests/test_a.py", "def test_a(): pass")

    def run(vendor, code):
        project.configure(env=f'hardware = {{ vendor = "{vendor}" }}\npythonpath = ["sdk"]')
        project.run(code=code)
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


def test_a_confirmed_device_is_evidence(project, run_on):
    machines.gpu_torch(project, hip="7.2", gcn="gfx1250:xnack-")
    column = run_on("rocm", code=0)
    assert [column[key] for key in ("evidence", "chip", "driver")] == [
        "device",
        "gfx1250",
        "6.16.6",
    ]


@pytest.mark.parametrize(("target", "code"), [("NEURON", 0), ("CPU", 3)])
def test_torch_xla_must_target_neuron(project, run_on, target, code):
    for name in ("torch.py", "torch_neuronx.py", "torch_xla/__init__.py"):
        project.write(f"sdk/{name}")
    project.write("sdk/torch_xla/runtime.py", f"def device_type(): return {target!r}")
    assert run_on("neuron", code)["state"] == ("mismatch" if code else "ran")


def test_without_any_sdk_to_ask_the_device_is_not_claimed(project, run_on):
    project.configure(env='hardware = { vendor = "neuron" }')
    project.kernelgrid("run", "cpu")
    assert project.column()["evidence"] == "unverified"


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
