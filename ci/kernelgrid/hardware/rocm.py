"""AMD GPUs, by way of the kernel driver's topology in sysfs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelgrid.hardware.probing import (
    Engine,
    Mismatch,
    NotFound,
    ask,
    check_arch,
    check_small_op,
    check_torch_gpu,
    numbered,
    read,
    sdk,
    system_path,
)
from kernelgrid.hardware.signals import (
    TRITON_INTERPRETER,
    InterpretedLaunches,
    Signal,
    TritonLaunches,
    jax_allocations,
    torch_allocations,
)
from kernelgrid.model.device import Device

_STRANGER = "PyPI's aiter is an unrelated library for async iterators. AMD's is amd-aiter."
IMPOSTORS = {
    "aiter": (r"0\.\d+\.20\d{6}", _STRANGER),
    "amd-aiter": (
        r"0\.1\.7\..*dev.*",
        "PyPI's amd-aiter is an old pre-release. Use AMD's wheel, or build one.",
    ),
}
TORCH_DEVICE = "cuda"
WHY_NOT_SHARED = ""
DEVICE_FILES = r"kfd|dri/renderD\d+|dxg"
CACHES_BY_NAME = {"AITER_JIT_DIR": "amd-aiter", "AITER_ROOT_DIR": "amd-aiter"}
STAND_INS = [TRITON_INTERPRETER]
UNCOUNTED_STACKS = ["cupy", "hip", "migraphx", "tensorflow", "onnxruntime", "tvm"]

_RUNTIME_MASK = "ROCR_VISIBLE_DEVICES"
_HIP_MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_TOPOLOGY = "sys/class/kfd/kfd/topology/nodes"


def find_devices(environ: Mapping[str, str]) -> list[Device]:
    gpus = _usable_gpus(environ)
    # The masks stack: HIP counts among the GPUs that the runtime's mask leaves.
    hip_mask = next((name for name in _HIP_MASKS if name in environ), "")
    for mask in (_RUNTIME_MASK, hip_mask):
        if mask in environ:
            gpus = _allowed(gpus, environ[mask])
        if not gpus:
            raise NotFound(f"{mask}={environ[mask]!r} hides every GPU")
    return [device for _, device in gpus]


def _usable_gpus(environ: Mapping[str, str]) -> list[tuple[str, Device]]:
    """Each with its UUID. The runtime numbers only the GPUs that it can open, and so do we."""
    nodes = numbered(system_path(_TOPOLOGY, environ))
    if not nodes:
        raise NotFound(f"/{_TOPOLOGY} is absent, so the amdgpu driver is not loaded")
    if not _can_open("dev/kfd", environ):
        raise NotFound("/dev/kfd is absent or closed to this user")
    driver = read(system_path("sys/module/amdgpu/version", environ))
    driver = driver or f"Linux {os.uname().release}"  # the kernel's own amdgpu has no version
    gpus: list[tuple[str, Device]] = []
    for _, node in nodes:
        pairs = re.findall(r"^(\w+) (\d+)\s*$", read(node / "properties"), re.MULTILINE)
        values = {name: int(value) for name, value in pairs}
        version, render = values.get("gfx_target_version"), values.get("drm_render_minor")
        if version and _can_open(f"dev/dri/renderD{render}", environ):
            arch = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
            gpu = Device(str(len(gpus)), arch, (f"renderD{render}",), driver=driver)
            gpus.append((f"GPU-{values.get('unique_id', 0):016x}", gpu))
    if not gpus:
        raise NotFound("no GPU in the topology has a /dev/dri/renderD* that this user can open")
    return gpus


def _can_open(path: str, environ: Mapping[str, str]) -> bool:
    return os.access(system_path(path, environ), os.R_OK | os.W_OK)


def _allowed(gpus: list[tuple[str, Device]], mask: str) -> list[tuple[str, Device]]:
    allowed: list[tuple[str, Device]] = []
    for entry in map(str.strip, mask.split(",")):
        if entry.isdigit():
            hits = gpus[int(entry) : int(entry) + 1]
        else:
            hits = [g for g in gpus if len(entry) > 4 and g[0].lower().startswith(entry.lower())]
        if len(hits) != 1 or hits[0] in allowed:
            break
        allowed += hits
    return allowed


def select(ids: Sequence[str]) -> dict[str, str | None]:
    return {_RUNTIME_MASK: ",".join(ids), **dict.fromkeys(_HIP_MASKS)}


def container_options(engine: Engine) -> list[str]:
    options = [f"--env={mask}" for mask in (_RUNTIME_MASK, *_HIP_MASKS)]
    options += [f"--device={n}" for n in ("/dev/kfd", "/dev/dri") if n not in engine.own_options]
    if "--group-add" not in engine.own_options:
        # Without root, Podman opens the devices through the groups of the user on the host.
        options.append("--group-add=keep-groups" if engine.is_podman else "--group-add=video")
    return options


def signals(devices: int) -> list[Signal]:
    return [TritonLaunches(), InterpretedLaunches(), torch_allocations(devices), jax_allocations()]


def caches(folder: Path) -> dict[str, str]:
    return {
        "AITER_JIT_DIR": str(folder / "aiter-jit"),
        "AITER_ROOT_DIR": str(folder / "aiter"),
        "FLYDSL_RUNTIME_CACHE_DIR": str(folder / "flydsl"),
    }


def confirm(arch: str) -> bool:
    if torch := sdk("torch"):
        check_torch_gpu(torch, "hip")
        check_arch(torch.cuda.get_device_properties(0).gcnArchName.partition(":")[0], arch)
        check_small_op(torch, "cuda")
        return True
    try:
        agents = ask("rocminfo", environ=os.environ, also_in="/opt/rocm/bin")
    except NotFound:
        return False
    seen = re.search(r"^\s*Name:\s+(gfx\w+)", agents, re.MULTILINE)
    if not seen:
        raise Mismatch("rocminfo sees no GPU")
    check_arch(seen[1], arch)
    return True
