"""Finding devices, under the masks that hide some."""

import pytest

from kernelgrid import hardware
from kernelgrid.model.words import CannotRun
from support import machines


def ids(project, vendor, *archs, **variables):
    return [device.id for device in hardware.probe(vendor, archs, project.environ | variables)]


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


def test_of_several_architectures_the_first_that_is_there_is_taken(project):
    machines.amd(project, 90402, 90500, 90402)
    assert ids(project, "rocm", "gfx1250", "gfx942", "gfx950") == ["0", "2"]
    assert ids(project, "rocm", "gfx950", "gfx942") == ["1"]
    with pytest.raises(CannotRun, match="architecture gfx1250 or gfx90a, and found 2 x gfx942"):
        ids(project, "rocm", "gfx1250", "gfx90a")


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
    paired = hardware.probe("neuron", [], project.environ)
    single = hardware.probe("neuron", [], project.environ | {"NEURON_LOGICAL_NC_CONFIG": "1"})
    assert paired[1].locks == single[2].locks + single[3].locks
    assert hardware.VENDORS["neuron"].select(["2", "3"])["NEURON_RT_VISIBLE_CORES"] == "2-3"


def test_neuron_cores_are_counted_when_neuron_ls_fails(project):
    machines.neuron(project, "Trn1", chips=2, cores=2)
    machines.tool(project, "neuron-ls", "exit 1")
    assert ids(project, "neuron") == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("runtime", "driver"), [("", "2.30.2.0"), ("2.34.10.0", "2.30.2.0 with runtime 2.34.10.0")]
)
def test_neurons_runtime_is_recorded_with_its_driver(project, runtime, driver):
    machines.neuron(project, "Trn1", chips=1, cores=2, runtime=runtime)
    assert hardware.probe("neuron", [], project.environ)[0].driver == driver


def test_neuron_ls_outranks_sysfs_on_cores(project):
    machines.neuron(project, "Trn2", chips=1, cores=4)
    listing = '[{"neuron_device": 0, "nc_count": 4, "logical_neuroncore_config": 2}]'
    machines.tool(project, "neuron-ls", f"echo '{listing}'")
    assert ids(project, "neuron") == ["0", "1", "2", "3"]
