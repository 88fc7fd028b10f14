"""NVIDIA GPUs, by way of nvidia-smi."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelgrid.hardware.probing import (
    Engine,
    Mismatch,
    NotFound,
    ask,
    check_arch,
    check_small_op,
    check_torch_gpu,
    sdk,
)
from kernelgrid.hardware.signals import (
    TRITON_INTERPRETER,
    InterpretedLaunches,
    Signal,
    StandIn,
    TritonLaunches,
    jax_allocations,
    torch_allocations,
)
from kernelgrid.model.device import Device

IMPOSTORS: dict[str, tuple[str, str]] = {}
TORCH_DEVICE = "cuda"
WHY_NOT_SHARED = ""
DEVICE_FILES = r"nvidia\d+|nvidia-uvm|dxg|nvgpu/.*"  # the last two are WSL's and Jetson's
CACHES_BY_NAME: dict[str, str] = {}
STAND_INS = [TRITON_INTERPRETER, StandIn("NUMBA_ENABLE_CUDASIM", "numba.cuda")]
UNCOUNTED_STACKS = ["cupy", "pycuda", "pygpukit", "warp", "tensorflow", "onnxruntime", "tvm", "mlx"]

_VARIABLE = "CUDA_VISIBLE_DEVICES"
_QUERY = "--query-gpu=index,uuid,name,compute_cap,driver_version,memory.total,mig.mode.current"
_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


def find_devices(environ: Mapping[str, str]) -> list[Device]:
    gpus: dict[str, list[Device]] = {}  # by UUID: the GPU itself, or its MIG slices
    table = ask("nvidia-smi", _QUERY, "--format=csv,noheader,nounits", environ=environ)
    for line in table.splitlines():
        fields = [field.strip() for field in line.split(",")]
        if len(fields) == 7 and fields[0].isdigit():
            _, uuid, name, capability, driver, _, mig = fields
            gpu = Device(uuid, "sm" + capability.replace(".", ""), (uuid,), name, driver)
            gpus[uuid] = _slices(gpu, environ) if mig == "Enabled" else [gpu]
    devices = [device for parts in gpus.values() for device in parts]
    if not devices:
        raise NotFound("nvidia-smi lists no usable GPU")
    if _VARIABLE in environ:
        devices = _allowed(gpus, environ[_VARIABLE])
    if not devices:
        raise NotFound(f"{_VARIABLE}={environ[_VARIABLE]!r} hides every GPU")
    return devices


def _slices(gpu: Device, environ: Mapping[str, str]) -> list[Device]:
    listing = ask("nvidia-smi", "-L", environ=environ)
    below = listing.partition(gpu.id)[2].partition("\nGPU ")[0]
    uuids = re.findall(r"UUID: (MIG-[^)\s]+)", below)
    return [replace(gpu, id=uuid, locks=(uuid.replace("/", "-"),)) for uuid in uuids]


def _allowed(gpus: dict[str, list[Device]], mask: str) -> list[Device]:
    """As the driver reads the mask: a bad entry ends it, and a repeated one voids it."""
    names = {device.id: [device] for parts in gpus.values() for device in parts} | gpus
    allowed: list[Device] = []
    for entry in map(str.strip, mask.split(",")):
        if entry.isdigit():
            hits = list(gpus)[int(entry) : int(entry) + 1]
        else:
            hits = [name for name in names if len(entry) > 4 and name.startswith(entry)]
        if len(hits) != 1:
            break
        allowed += names[hits[0]]
    return allowed if len(set(allowed)) == len(allowed) else []


def select(ids: Sequence[str]) -> dict[str, str | None]:
    # By UUID, because CUDA need not number GPUs as nvidia-smi does.
    return {_VARIABLE: ",".join(ids)}


def container_options(engine: Engine) -> list[str]:
    options = [f"--env={_VARIABLE}"]
    if not re.search(r"--gpus\b|nvidia\.com/gpu", engine.own_options):
        options.append("--device=nvidia.com/gpu=all" if engine.is_podman else "--gpus=all")
    return options


def signals(devices: int) -> list[Signal]:
    return [TritonLaunches(), InterpretedLaunches(), torch_allocations(devices), jax_allocations()]


def caches(folder: Path) -> dict[str, str]:
    return {"CUDA_CACHE_PATH": str(folder / "cuda")}


def confirm(arch: str) -> bool:
    if torch := sdk("torch"):
        check_torch_gpu(torch, "cuda")
        check_arch("sm{}{}".format(*torch.cuda.get_device_capability(0)), arch)
        check_small_op(torch, "cuda")
        return True
    try:
        capability = _ask_driver(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False
    check_arch("sm{}{}".format(*capability), arch)
    return True


def _ask_driver(driver: ctypes.CDLL) -> list[int]:
    device, value, capability = ctypes.c_int(), ctypes.c_int(), []
    if error := driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        raise Mismatch(f"the CUDA driver sees no GPU (error {error})")
    for attribute in _CAPABILITY_ATTRIBUTES:
        driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
        capability.append(value.value)
    return capability
